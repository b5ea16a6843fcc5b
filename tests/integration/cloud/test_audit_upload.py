from dataclasses import asdict

from tests.support.fleets import healthy_row

ANSWERS = [{"name": "gpu1", "row": asdict(healthy_row(""))}]


def test_the_reports_go_to_s3_as_they_are_on_disk(cloud, tmp_path):
    s3 = cloud.client("s3")
    s3.create_bucket(Bucket="audits")
    options = {"answers": ANSWERS, "output_dir": str(tmp_path / "new"), "upload_to": "s3://audits/gpu/daily/"}
    assert cloud.run("gpu_audit_report", check=True, **options)["reports"] == []
    result = cloud.run("gpu_audit_report", **options)
    assert (result["failures"], result["reports"][3]) == ([], "s3://audits/gpu/daily/audit.html")
    for name, kind in (("audit.html", "text/html"), ("audit.json", "application/json"), ("audit.csv", "text/csv")):
        stored = s3.get_object(Bucket="audits", Key=f"gpu/daily/{name}")
        assert stored["Body"].read() == (tmp_path / "new" / name).read_bytes()
        assert stored["ContentType"].startswith(kind)


def test_a_failed_upload_keeps_the_table_and_the_files(cloud, tmp_path):
    result = cloud.run("gpu_audit_report", answers=ANSWERS, output_dir=str(tmp_path), upload_to="s3://no-such-bucket")
    assert "NoSuchBucket" in result["failures"][0]
    assert (len(list(tmp_path.iterdir())), result["table"][-1]) == (3, "1 host, 1 GPU: 1 ok")


def test_a_folder_that_cannot_be_made_is_refused(cloud, tmp_path):
    (tmp_path / "file").touch()
    cloud.refuse("gpu_audit_report", "file is not a folder", check_only=True, output_dir=str(tmp_path / "file/new"))

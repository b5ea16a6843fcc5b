"""A fake of as much of AWX's API as configure_awx uses, written from the source of AWX 24.6.1."""

import contextlib
import copy
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from lab.settings import CHECKOUT
from tests.support import awx_surveys
from tests.support.awx_schema import APPROVALS, JOB_TYPES, KINDS, LINKS, NODES, PAGE_SIZE, SYNCING_FIELDS, TEMPLATES

TOKEN = "made-up-token"
FAILED_SYNC_LOG = (
    "TASK [Update project using git]\r\n"
    "\x1b[0;31mfatal: [localhost]: FAILED! => Could not resolve host: git.example.com\x1b[0m\r\n"
)


class Refused(Exception):
    def __init__(self, status, detail):
        super().__init__(detail)
        self.status = status


class Store:
    def __init__(self):
        self.objects, self.surveys, self.links, self.writes, self.last_id = {}, {}, {}, 0, 0
        # What a sync will find, and what each project's last good sync found.
        self.playbooks_in_git = [f"playbooks/{path.name}" for path in CHECKOUT.glob("playbooks/*.yml")]
        self.playbooks = {}
        # Faults: how many of the next syncs fail, and after how many writes AWX goes down.
        self.failing_syncs, self.down_after_writes = 0, None
        # If it is a list, it gets a copy of the store after each write.
        self.history = None
        self.organization = self.add("organizations", name="Default")["id"]
        self.add("inventories", name="GPU nodes", organization=self.organization)
        for name in ("Node admin", "AWS", "ACK"):
            self.add("credentials", name=name)
        self.links[self.organization, "galaxy_credentials"] = [self.add("credentials", name="Galaxy")["id"]]

    def add(self, kind, /, **fields):
        item = self._checked({**KINDS[kind].fields, **_writable(kind, fields), "kind": kind, "id": self.last_id + 1})
        self.last_id += 1
        self.objects[item["id"]] = item
        if kind == "projects":
            item["scm_revision"] = ""
            self._start_sync(item)
        return item

    def _checked(self, item):
        kind = item["kind"]
        for name in KINDS[kind].required:
            assert item[name], f"{name}: This field is required."
        if kind == "job_templates":
            assert item["playbook"] in self.playbooks.get(item["project"], ()), "Playbook not found for project."
            item["organization"] = self.objects[item["project"]]["organization"]
        if kind == APPROVALS:
            assert type(item["timeout"]) is int, "timeout must be a number"
        if kind == "schedules":
            assert re.fullmatch(r"DTSTART\S*:\d{8}T\d{6}Z? RRULE:\S*INTERVAL=\S+", item["rrule"]), "bad rrule"
        if kind == NODES:
            twins = self.find(kind, workflow_job_template=item["workflow_job_template"], identifier=item["identifier"])
            assert all(twin["id"] == item["id"] for twin in twins), "The identifier must be unique."
        if item.get("extra_data") and not item["unified_job_template"]:
            item["extra_data"] = {}
        if item.get("extra_data"):
            # A node may leave required answers to its workflow. A schedule may not.
            survey = self.surveys.get(item["unified_job_template"], {"spec": []})
            awx_surveys.check_answers(survey, item["extra_data"], complete=kind == "schedules")
        return item

    def find(self, kind, **fields):
        kinds = TEMPLATES if kind == "unified_job_templates" else (kind,)
        return [
            item
            for item in self.objects.values()
            if item["kind"] in kinds and all(str(item.get(key)) == str(value) for key, value in fields.items())
        ]

    def linked(self, item, relation):
        return [self.objects[each] for each in self.links.get((item["id"], relation), []) if each in self.objects]

    def answer(self, method, path, query, body):
        if self.down_after_writes is not None and self.writes >= self.down_after_writes:
            raise Refused(503, "Service Unavailable")
        self.writes += method != "GET"
        answer = self._route(method, path, query, body)
        if method != "GET" and self.history is not None:
            moment = copy.copy(self)
            moment.history = None
            self.history.append(copy.deepcopy(moment))
        return answer

    def _route(self, method, path, query, body):
        route = re.fullmatch(r"/api/v2/(\w+)/(?:(\d+)/(?:(\w+)/)?)?", path)
        if not route or route[1] not in KINDS:
            raise Refused(404, "Not found.")
        kind, number, relation = route.groups()
        schema, item = KINDS[kind], self.objects.get(int(number or 0), {})
        methods = schema.relations.get(relation) if relation else schema.on_item if number else schema.on_list
        if not methods or (number and item.get("kind") != kind):
            raise Refused(404, "Not found.")
        if method not in methods.split():
            raise Refused(405, f'Method "{method}" not allowed.')
        if relation:
            return self._related(method, item, relation, path, query, body)
        if number:
            return self._item(method, item, body)
        if method == "POST":
            return 201, self._shown(self.add(kind, **body))
        filters = {key: value for key, value in query.items() if key != "page"}
        for name in filters:
            assert name in ("id", "organization" if kind in TEMPLATES else "id", *schema.fields), f"no field {name}"
        return self._page(self.find(kind, **filters), path, query)

    def _item(self, method, item, body):
        if method == "DELETE":
            self._drop_approval(item)
            del self.objects[item["id"]]
            return 204, None
        if method == "PATCH":
            changed = self._checked({**item, **_writable(item["kind"], body)})
            if changed.get("unified_job_template") != item.get("unified_job_template"):
                self._drop_approval(item)
            resync = item["kind"] == "projects" and any(changed[name] != item[name] for name in SYNCING_FIELDS)
            item.update(changed)
            if resync:
                self._start_sync(item)
        shown = self._shown(item)
        if method == "GET" and item["kind"] in ("projects", "project_updates"):
            self._finish_syncs()
        return 200, shown

    def _drop_approval(self, node):
        if self.objects.get(node.get("unified_job_template"), {}).get("kind") == APPROVALS:
            del self.objects[node["unified_job_template"]]

    def _start_sync(self, project):
        sync = self.add("project_updates")
        sync.update(project=project["id"], status="pending", failed=False, finished=None, scm_revision="")
        project["status"] = "pending"
        return sync

    def _finish_syncs(self):
        """A sync takes time. Here it ends once a client has seen it pending."""
        for sync in self.find("project_updates", status="pending"):
            project, failed = self.objects[sync["project"]], self.failing_syncs > 0
            self.failing_syncs -= failed
            sync.update(status="failed" if failed else "successful", failed=failed, finished="2027-01-01T00:00:00Z")
            project["status"] = sync["status"]
            if not failed:
                project["scm_revision"] = sync["scm_revision"] = "1" * 40
                self.playbooks[project["id"]] = list(self.playbooks_in_git)

    def _related(self, method, item, relation, path, query, body):
        if relation == "survey_spec":
            if method == "GET":
                return 200, self.surveys.get(item["id"], {})
            awx_surveys.check_survey(body)
            self.surveys[item["id"]] = body
            return 200, None
        if relation == "create_approval_template":
            approval = self.add(APPROVALS, **body)
            self._drop_approval(item)
            item["unified_job_template"] = approval["id"]
            return 201, self._shown(approval)
        if relation == "update":
            return 202, self._shown(self._start_sync(item))
        if relation == "playbooks":
            return 200, self.playbooks.get(item["id"], [])
        if relation == "stdout":
            assert query == {"format": "json"}, "The other formats are no JSON."
            return 200, {"content": FAILED_SYNC_LOG if item["failed"] else ""}
        if method == "GET":
            return self._page(self.linked(item, relation), path, query)
        self._link(item, relation, self.objects.get(body["id"], {}), body.get("disassociate"))
        return 204, None

    def _link(self, item, relation, other, remove):
        assert other.get("kind") == (NODES if relation in LINKS else "credentials"), "No such object."
        others = [each for each in self.links.get((item["id"], relation), []) if each != other["id"]]
        if relation in LINKS and not remove:
            assert all(other not in self.linked(item, link) for link in LINKS if link != relation), (
                "Relationship not allowed."
            )
            below = [other]
            for node in below:
                below += [child for link in LINKS for child in self.linked(node, link) if child not in below]
            assert item not in below, "Cycle detected."
        self.links[item["id"], relation] = others if remove else [*others, other["id"]]

    def _shown(self, item):
        """As AWX's serializers give it."""
        url, schema = _url(item), KINDS[item["kind"]]
        related, summary = {relation: f"{url}{relation}/" for relation in schema.relations}, {}
        shown = {key: value for key, value in item.items() if key != "kind"}
        shown |= {"type": schema.type, "url": url, "related": related, "summary_fields": summary}
        if item["kind"] == NODES:
            shown |= {link: [child["id"] for child in self.linked(item, link)] for link in LINKS}
        if template := self.objects.get(item.get("unified_job_template")):
            related["unified_job_template"] = _url(template)
            summary["unified_job_template"] = {key: template[key] for key in ("id", "name", "description")}
            summary["unified_job_template"]["unified_job_type"] = JOB_TYPES[template["kind"]]
        if item["kind"] == "projects":
            for sync in self.find("project_updates", project=item["id"]):
                summary["last_update" if sync["finished"] else "current_update"] = {
                    key: sync[key] for key in ("id", "status", "failed")
                }
        return shown

    def _page(self, items, path, query):
        page = int(query.get("page", 1))
        following = f"{path}?{urlencode({**query, 'page': page + 1})}" if len(items) > page * PAGE_SIZE else None
        results = [self._shown(item) for item in items[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]]
        return 200, {"count": len(items), "next": following, "results": results}


def _url(item):
    return f"/api/v2/{item['kind']}/{item['id']}/"


def _writable(kind, fields):
    return {key: value for key, value in fields.items() if key in KINDS[kind].fields}


@contextlib.contextmanager
def serving(store):
    """Yields the environment in which awx.awx finds it."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            url, sent = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
            try:
                if self.headers.get("Authorization") == f"Bearer {TOKEN}":
                    query, body = dict(parse_qsl(url.query)), json.loads(sent or "{}")
                    status, reply = store.answer(self.command, url.path, query, body)
                else:
                    status, reply = 401, {"detail": "no such token"}
            except Refused as refused:
                status, reply = refused.status, {"detail": str(refused)}
            except AssertionError as error:
                status, reply = 400, {"error": str(error)}
            self.send_response(status)
            self.send_header("X-API-Product-Name", "AWX")
            self.send_header("X-API-Product-Version", "24.6.1")
            self.end_headers()
            self.wfile.write(b"" if reply is None else json.dumps(reply).encode())

        do_GET = do_POST = do_PATCH = do_DELETE = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield {"CONTROLLER_HOST": f"http://127.0.0.1:{server.server_port}", "CONTROLLER_OAUTH_TOKEN": TOKEN}
        finally:
            server.shutdown()

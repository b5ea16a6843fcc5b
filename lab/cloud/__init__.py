"""A stand-in for AWS on loopback: moto, behind a front that adds what moto lacks."""

"""The deployment checks use the fixtures of the end-to-end tests. Run `make test-deploy`."""

pytest_plugins = ["e2e.conftest"]

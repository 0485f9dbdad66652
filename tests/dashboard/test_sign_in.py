"""Signing in as it is deployed: a TLS proxy that deals requests out to replicas and their workers, on PostgreSQL."""

import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle

import pytest
from playwright.sync_api import expect

from tastegraph.web.dashboard.guard import COOKIE
from tests.faults.machine import private_cluster
from tests.support.browser import watched_page
from tests.support.server import ADMIN_KEY, Server, running, wait_until


@pytest.fixture(scope="module")
def cluster():
    with private_cluster() as made:
        made.start()
        yield made


@pytest.fixture(scope="module")
def replicas(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("replicas")
    with running(*(Server(cluster.url, folder, "--no-worker", "--workers", n) for n in "12")) as servers:
        wait_until(lambda: servers[1].log.count("Ready") == 2)
        servers[0].post("/v1/items", {"item_id": "lamp", "title": "Lamp"})
        yield servers
    assert not any("Traceback" in server.log for server in servers)


@pytest.fixture(scope="module")
def proxy(replicas, tmp_path_factory):
    """Its origin. It sets the headers that the manual's nginx does, and opens a new connection for each request."""
    ports = cycle(server.port for server in replicas)

    class Forward(BaseHTTPRequestHandler):
        def forward(self):
            upstream = HTTPConnection("127.0.0.1", next(ports))
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            upstream.request(self.command, self.path, body, {**self.headers, "X-Forwarded-Proto": "https"})
            answer = upstream.getresponse()
            self.send_response_only(answer.status)
            for header in answer.getheaders():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(answer.read())
            upstream.close()

        do_GET = do_POST = forward

    pem = tmp_path_factory.mktemp("proxy") / "self-signed.pem"
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=127.0.0.1"]
    subprocess.run([*make, "-keyout", pem, "-out", pem], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    with ThreadingHTTPServer(("127.0.0.1", 0), Forward) as listener, ThreadPoolExecutor(1) as thread:
        listener.socket = tls.wrap_socket(listener.socket, server_side=True, do_handshake_on_connect=False)
        thread.submit(listener.serve_forever)
        yield f"https://127.0.0.1:{listener.server_port}"
        listener.shutdown()


@pytest.fixture
def page(browser, proxy):
    with watched_page(browser, proxy, ignore_https_errors=True) as tab:
        tab.goto("/dashboard/item?id=lamp")
        tab.get_by_label("Admin key").fill(ADMIN_KEY)
        tab.get_by_role("button", name="Sign in").click()
        expect(tab.locator("h1")).to_have_text("Lamp")
        yield tab


def statuses(replicas, token):
    """Over enough new connections to reach every worker."""

    def status(server):
        with server.connect(key=None) as http:
            return http.get("/dashboard/users", headers={"Cookie": f"{COOKIE}={token}"}).status_code

    with ThreadPoolExecutor(8) as pool:
        return set(pool.map(status, replicas * 16))


def test_behind_https_the_cookie_is_secure_and_forms_and_addresses_work(page, proxy):
    (cookie,) = page.context.cookies()
    assert cookie["secure"] and cookie["httpOnly"] and page.url == f"{proxy}/dashboard/item?id=lamp"
    page.get_by_role("button", name="Hide").click()
    page.wait_for_url(f"{proxy}/dashboard/item?id=lamp#visibility")
    page.goto("/dashboard/playground")
    expect(page.locator("#curl")).to_contain_text(f"curl {proxy}/v1/recommendations")


def test_every_replica_and_worker_honours_a_sign_in_and_then_the_sign_out(page, replicas):
    token = page.context.cookies()[0]["value"]
    assert statuses(replicas, token) == {200}
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("h1")).to_have_text("Sign in")
    assert statuses(replicas, token) == {303}


def test_an_outage_of_the_database_is_shown_lets_no_one_in_and_signs_no_one_out(page, cluster, replicas):
    page.goto("/dashboard")
    expect(page.locator("#status")).to_contain_text("Healthy")
    cluster.crash()
    expect(page.locator("#status")).to_contain_text("its database, has a fault")
    with replicas[0].connect(key=None) as http:
        refusal = http.post("/dashboard/sign-in", data={"key": ADMIN_KEY}, headers={"Origin": replicas[0].url})
        assert refusal.status_code == 503 and "PostgreSQL cannot be used" in refusal.text and not http.cookies
    assert statuses(replicas, "expired-long-ago") == {503}

    cluster.start()
    expect(page.locator("#status")).to_contain_text("Healthy")

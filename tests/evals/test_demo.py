import os
import re
import socket
from pathlib import Path

import pytest

from tacit.client import Client
from tacit.errors import Conflict
from tacit.evals.worlds.company_traps import TRAPS, WINTER_RANGE
from tests.evals.support import tacit
from tests.support.forks import Forked
from tests.support.services import wait_until


def test_the_demo_tours_then_serves_what_it_left_and_stops_its_server(company):
    # What an earlier demo left is replaced; what lies beside it is not touched.
    Path("home/demo/state").mkdir(parents=True)
    Path("home/demo/keys.json").write_text("{}")
    Path("home/demo/state/leftover").touch()
    Path("home/mine.txt").touch()
    Path("no-model.yaml").write_text("memory: {embedding: {provider: onnx, onnx: {folder: empty}}}")
    Path("empty").mkdir()
    environment = {name: value for name, value in os.environ.items() if name != "TACIT_EMBEDDING_PROVIDER"}
    command = ["demo", "--home", "home", "--port", "0", "--config", "no-model.yaml"]
    demo = Forked(command, environment | {"HF_HUB_OFFLINE": "1"}, Path("output"))
    try:
        wait_until(lambda: demo.poll() is not None or "Ctrl-C" in Path("output").read_text(), "the tour")
        shown = Path("output").read_text()
        assert demo.poll() is None, shown
        for task in (company.tasks_of(trap)[0] for trap in (*TRAPS, WINTER_RANGE)):
            assert f"{task.grading.value:,}".removesuffix(".0") in shown
            assert task.suite == "taught" or task.naive_answer in shown.replace(",", "")
        assert "did not arrive" not in shown and "Still nothing" in shown and "word search alone" in shown
        stock = Path("home/demo/company/juniper/ops/stocktakes.csv").read_text().splitlines()
        in_stock = sum(int(row.split(",")[3]) for row in stock if "2025-12-31" in row and "quarantine" not in row)
        assert re.search(rf"Right answer +{in_stock:,}\s+5\. Your turn", shown) and "Past queries say" in shown

        url, key = re.search(r"claude mcp add .* (http\S+) .*Bearer ([\w-]+)", shown).groups()
        with Client(url, key) as analyst, Client(url, re.search(r"token=(\S+)", shown)[1]) as reviewer:
            assert WINTER_RANGE.statement in analyst.call("search", intent="the winter range").text
            assert reviewer.call("apply_knowledge", action="bulk_review").structured["total_pending"] >= 4
            assert reviewer.http.get("/api/v1/admin/knowledge/changesets").json()["total"] == 2
        with pytest.raises(Conflict, match="Another demo"):
            tacit("demo", "--home", "home", "--port", 0)
    finally:
        demo.terminate()
        demo.wait()
    assert demo.poll() == 0
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int(re.search(r":(\d+)/", url)[1])))
    assert Path("home/mine.txt").exists() and not Path("home/demo/state/leftover").exists()

"""An ordinary day's work at Juniper, so that every screen of the portal has something to show."""

from tacit.client import Client
from tacit.evals.demo.home import DemoUsers
from tacit.evals.servers import Server
from tacit.evals.teaching import must, teach
from tacit.evals.toolbox import AgentTools
from tacit.evals.worlds.company import Company
from tacit.evals.worlds.company_rows import CAFES, INVOICES, SHIPMENTS

_REVISED_PAGE = "/api/v1/portal/knowledge-pages/rebate-programme"
_SEARCHES = ("How many heritage cafes do we have?", "What is the churn rate of heritage cafes?", "parental leave")
_QUERIES = (
    f"SELECT COUNT(*) AS settled FROM {INVOICES} WHERE state = 'Settled'",
    f"SELECT COUNT(*) AS settled FROM {INVOICES} WHERE state = 'settled'",
    f"SELECT SUM(kilos) AS kilos FROM {INVOICES} WHERE state = 'Open'",
    f"SELECT carrier, COUNT(*) AS parcels FROM {SHIPMENTS} GROUP BY carrier",
    f"SELECT MAX(transit_hours) AS slowest FROM {SHIPMENTS}",
    f"SELECT COUNT(*) FROM {SHIPMENTS} WHERE dispatched_at BETWEEN DATE '2025-06-01' AND DATE '2025-06-30'",
    f"SELECT teritory, COUNT(*) AS cafes FROM {CAFES} GROUP BY 1",
    f"SELECT territory, COUNT(*) AS cafes FROM {CAFES} GROUP BY 1",
)


def leave_activity(server: Server, users: DemoUsers, company: Company) -> None:
    with server.client(users.colleague) as colleague, server.client(users.teacher) as teacher:
        toolbox = AgentTools(colleague, budget=len(_SEARCHES) + len(_QUERIES))
        for question in _SEARCHES:
            toolbox.call("search", {"intent": question})
        for sql in _QUERIES:
            toolbox.call("trino_query", {"sql": sql})

        teach(colleague, "The winter range means the blends Ember, Hearth and Nightjar.")
        looked = must(teacher, "trino_query", sql=f"SELECT * FROM {SHIPMENTS} WHERE carrier = 'own van' LIMIT 5")
        own_van = f"In {SHIPMENTS}, the carrier 'own van' is used for same-city drops and is never billed."
        teach(teacher, own_van, sources=[looked["call_reference"]["call_id"]])
        metro = sum(cafe.territory == "Metro" for cafe in company.rows.cafes)
        voided = sum(invoice.state == "void" for invoice in company.rows.invoices)
        # The second claim is off by one, so that the review queue shows a check that fails.
        for claim, table, where, figure in (
            ("The Metro territory has {} cafes.", CAFES, "territory = 'Metro'", metro),
            ("{} invoices have been voided so far.", INVOICES, "state = 'void'", voided - 1),
        ):
            check = {"sql": f"SELECT COUNT(*) FROM {table} WHERE {where}", "expect": figure}
            teach(teacher, claim.format(figure), check=check)

        must(colleague, "memory_capture", type="personal_preference", content="Show me weights in kilos, never sacks.")
    must(server.admin, "memory_capture", type="personal_preference", content="I like money rounded to whole dollars.")
    _revise_a_page(server.admin)


def _revise_a_page(reviewer: Client) -> None:
    page = reviewer.http.get(_REVISED_PAGE).raise_for_status().json()
    kept = {name: page[name] for name in ("title", "summary", "tags")}
    edit = {"body": page["body"].replace("each autumn", "each September"), "change_summary": "Name the month"}
    reviewer.http.put(_REVISED_PAGE, json=kept | edit).raise_for_status()

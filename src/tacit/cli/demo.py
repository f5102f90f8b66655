"""`tacit demo`."""

from typing import Annotated

import typer

from tacit.cli.common import ConfigOption, DataOption, DbOption, HomeOption, console, errors
from tacit.errors import InvalidArguments, Unavailable


def demo(
    home: HomeOption = None,
    config: ConfigOption = None,
    data: DataOption = None,
    db: DbOption = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="Where to keep serving; 0 picks a free port.")] = 8080,
    serve: Annotated[bool, typer.Option(help="Keep serving after the tour.")] = True,
) -> None:
    """Tour a generated company: six wrong answers put right, a fact taught once, and rules drafted from a wiki."""
    from tacit.cli import demo_view as view
    from tacit.evals.demo import stocktake, tour
    from tacit.evals.demo.activity import leave_activity
    from tacit.evals.demo.home import claim_folder, furnish
    from tacit.evals.servers import listening_socket, sigterm_interrupts
    from tacit.evals.worlds.company import generate_company
    from tacit.evals.worlds.company_traps import TRAPS

    if data or db:
        hint = f"To serve your own {f'files, run: tacit serve --data {data}' if data else 'database, use tacit serve'}"
        raise InvalidArguments("The demo makes its own data.", hint=hint)
    port = port if serve else 0
    listening_socket(port).close()
    company = generate_company()
    view.introduce(company)
    with sigterm_interrupts(), claim_folder(home, serving=serve) as folder:
        with errors.status("Loading its catalog and pages. The first run also fetches a small embedding model."):
            site, users = furnish(folder, company, config)
        with site.serving(port=port) as server:
            server.settle()
            with server.client(users.colleague) as client:
                view.show_traps([tour.escape(client, company, trap) for trap in TRAPS])
            view.show_lesson(tour.lesson(server, users, company), users)
            with server.client(users.teacher) as curator, server.client(users.colleague) as asker:
                view.show_curation(stocktake.curate(curator, server.admin, asker))
            leave_activity(server, users, company)
            if not serve or server.process is None:
                console.print("\nRun `tacit demo` without --no-serve to explore it in Claude Code and the portal.")
                return
            view.invite(server.url, users, folder)
            try:
                server.process.wait()
            except KeyboardInterrupt:
                return
            raise Unavailable(f"The server stopped. Its log ends:\n{site.last_words()}")

"""`qdeck pool`: nodes that are requested as the queue needs them."""

from __future__ import annotations

import shlex
import sys
import time
from argparse import ArgumentParser, Namespace

from quarterdeck.cli import exits
from quarterdeck.cli.commands import parser_of
from quarterdeck.cli.connection import connect
from quarterdeck.cli.output import UNKNOWN, print_json_list, print_outcome, print_table, warn
from quarterdeck.cli.parser import Parser, add_examples, add_json, offer
from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.home import Home
from quarterdeck.engine.api.pools import (
    PROVIDERS,
    AllocationRow,
    ListPools,
    PausePools,
    PoolRow,
    ResetPoolCosts,
    ResumePools,
)
from quarterdeck.engine.api.request import Outcome
from quarterdeck.engine.api.text import moment, money, nearest
from quarterdeck.engine.slurm.hostlist import compress

VERBS = {
    "list": "List pools and their allocations, with their cost",
    "add": "Add a pool to the cluster file, and start to use it",
    "remove": "Take pools out of the cluster file; each node goes once its jobs have ended",
    "pause": "Request no more nodes from pools",
    "resume": "Let paused pools request nodes again",
    "reset": "Count the cost of pools from zero, for a new budget",
}
_COMMANDS = {"pause": PausePools, "resume": ResumePools, "reset": ResetPoolCosts}
_POOLS = ("POOL", "PROVIDER", "STATE", "NODES", "COMING", "EACH", "COST", "BUDGET", "PER HOUR")
_ALLOCATIONS = ("NODES", "STATE", "JOB", "HOSTS", "SINCE", "UNTIL", "COST", "NOTE")


def configure(parser: ArgumentParser) -> None:
    """Only for `qdeck pool --help`: each verb has a parser of its own."""
    verbs = "\n".join(f"  {verb:8}{summary}" for verb, summary in VERBS.items())
    offer(parser.add_argument("verb", metavar="VERB", nargs="?", help="what to do"), VERBS)
    add_json(parser)
    add_examples(
        parser,
        "add slurm --cpus 32 --time 4h -- -p batch",
        "list",
        "add --help",
        notes=f"verbs:\n{verbs}",
    )


def pool(words: list[str]) -> int:
    if words[:1] in (["-h"], ["--help"]):
        parser_of("pool").print_help()
        return exits.OK
    verb, *rest = words if words and not words[0].startswith("-") else ["list", *words]
    if (verb := verb.lower()) not in VERBS:
        guess = nearest(verb, VERBS)
        remedy = f"did you mean `qdeck pool {guess}`?" if guess else "see `qdeck pool --help`"
        raise InvalidError(f'there is no command "pool {verb}"', remedy)
    if verb == "add":
        dashes = rest.index("--") if "--" in rest else len(rest)
        return _add(parser_of_verb(verb).read(rest[:dashes]), rest[dashes + 1 :])
    args = parser_of_verb(verb).read(rest)
    if verb == "list":
        return _list(args)
    if verb == "remove":
        return print_outcome(_remove(args.names), args.json)
    return print_outcome(connect().ask(_COMMANDS[verb](tuple(args.names))), args.json)


def parser_of_verb(verb: str) -> Parser:
    parser = Parser(f"qdeck pool {verb}", f"{VERBS[verb]}.")
    if verb == "add":
        _configure_add(parser)
    elif verb != "list":
        parser.add_argument("names", metavar="POOL", nargs="+", help="its name")
    add_json(parser)
    return parser


def _configure_add(parser: Parser) -> None:
    from quarterdeck.engine.runtime.pools.declaring import KEYS

    add = parser.add_argument
    add(
        "provider", metavar="PROVIDER", type=str.lower, choices=PROVIDERS, help=", ".join(PROVIDERS)
    )
    add("name", metavar="NAME", nargs="?", help="the pool's (default: the provider's)")
    for key, (metavar, words_on_it) in KEYS.items():
        add(f"--{key.replace('_', '-')}", metavar=metavar, help=words_on_it)
    add_examples(
        parser,
        "slurm --cpus 32 --time 4h --max-nodes 8 -- --partition=batch --account=lab",
        "pbs --cpus 16 --gpus 2 -- -q gpu",
        "elastic cloud --names 'ec[1-8]' --start ./up --stop ./down --price 1.2 --budget 500",
        "manual",
        notes="What follows -- goes to sbatch or qsub. A manual pool requests nothing: its nodes\n"
        "join with `qdeck agent`. For all but elastic pools, the engine listens on a TCP port.",
    )


def _add(args: Namespace, options: list[str]) -> int:
    from quarterdeck.engine.runtime.pools.declaring import KEYS, add_pool

    settings = {"name": args.name or args.provider, "provider": args.provider}
    settings |= {key: value for key in KEYS if (value := getattr(args, key)) is not None}
    settings |= {"options": shlex.join(options)} if options else {}
    outcome, warnings = add_pool(Home.find(), settings, connect)
    code = print_outcome(outcome, args.json)
    warn(warnings)
    return code


def _remove(names: list[str]) -> Outcome:
    from quarterdeck.engine.runtime.pools.declaring import remove_pools

    return remove_pools(Home.find(), names, connect())


def _list(args: Namespace) -> int:
    rows = connect().ask(ListPools()).rows
    if args.json:
        print_json_list(rows)
    elif not print_table((*_POOLS, "NOTE"), map(_pool_cells, rows)):
        print("No pools. `qdeck pool add --help` says how to add one.", file=sys.stderr)
    elif allocations := [each for row in rows for each in row.allocations]:
        print()
        print_table(_ALLOCATIONS, map(_allocation_cells, allocations))
    return exits.OK


def _pool_cells(row: PoolRow) -> tuple[str, ...]:
    retry = f"; tries again at {_time(row.retry_at)}" if row.retry_at else ""
    return (
        row.name,
        row.provider,
        row.state.replace("_", " "),
        f"{row.nodes_up}/{row.max_nodes}",
        str(row.nodes_coming),
        row.node_size or UNKNOWN,
        *(_money(each, row.currency) for each in (row.cost, row.budget, row.cost_per_hour)),
        (row.reason or "") + retry,
    )


def _allocation_cells(row: AllocationRow) -> tuple[str, ...]:
    return (
        compress(row.nodes),
        row.state,
        row.job or UNKNOWN,
        compress(row.hosts) or UNKNOWN,
        _time(row.started_at or row.requested_at),
        _time(row.ends_at),
        _money(row.cost, None),
        row.reason or "",
    )


def _money(amount: float | None, currency: str | None) -> str:
    return UNKNOWN if amount is None else money(amount, currency)


def _time(when: int | None) -> str:
    return UNKNOWN if when is None else moment(when, int(time.time()))

"""Going through 200,000 parked messages, against a loop that only acks as many."""

import json
import subprocess
from collections.abc import Callable

from report import table, target
from rig import Load, Result, Rig, load

ERROR = ("400 mapper_parsing_exception: failed to parse field [stock] of type [long] in document "
         "with id '{0}'. Preview of field's value: 'many {0}'")


def as_parked(position: int, row: str) -> str:
    headers = {"bulkhop-reason": "refused", "bulkhop-error": ERROR.format(position),
               "bulkhop-time": "2026-01-05T10:00:00.000Z", "bulkhop-id": str(position)}
    return json.dumps({"headers": headers, "body": row})


class Parked:
    """A dead-letter queue as bulkhop declares it."""

    def __init__(self, rig: Rig, messages: Load) -> None:
        self.rig, self.count = rig, messages.count
        arguments = {"x-delivery-limit": 10**9}
        self.queue = rig.broker.declare_queue("quorum", arguments)
        self.dead = rig.broker.declare_queue("quorum", arguments, f"{self.queue}.dead")
        subprocess.run([rig.build / "bulkhop", "publish", "--envelope", "--broker", rig.broker.url,
                        "--queue", self.dead, "--set", "log.level=warn", messages.path],
                       check=True, stdout=subprocess.DEVNULL)
        rig.settle()

    def run(self, *arguments: str) -> Result:
        command = [self.rig.build / "bulkhop", "dead", *arguments, "--broker", self.rig.broker.url,
                   "--queue", self.queue]
        result = self.rig.measure(command, self.count)
        self.rig.settle()
        return result

    def list(self) -> Result:
        result = self.run("list", "--json")
        with (self.rig.scratch / "log").open() as lines:
            assert [int(json.loads(line)["id"]) for line in lines] == [*range(self.count)]
        return result

    def summary(self) -> Result:
        result = self.run("summary", "--json")
        (kind,) = json.loads((self.rig.scratch / "log").read_text())["kinds"]
        assert kind["count"] == self.count
        return result

    def replay(self) -> Result:
        result = self.run("replay", "--allow-gaps")
        assert [*map(self.rig.broker.depth, (self.queue, self.dead))] == [self.count, 0]
        return result

    def bare(self) -> Result:
        command = [self.rig.build / "bench/bare", self.rig.broker.url, self.dead, str(self.count)]
        return self.rig.measure(command, self.count)


def dead(rig: Rig) -> None:
    large, small = (load(rig, count, f"parked-{count}", wrap=as_parked)
                    for count in (200_000, 20_000))
    work = {"`list`": Parked.list, "`list` again": Parked.list, "`summary`": Parked.summary,
            "`replay`": Parked.replay}

    def in_turn(messages: Load, steps: dict[str, Callable[[Parked], Result]]) -> dict[str, Result]:
        parked = Parked(rig, messages)
        results = {name: step(parked) for name, step in steps.items()}
        rig.clean_up()
        return results

    results = rig.repeat(lambda: {
        **in_turn(large, {"bare loop": Parked.bare}), **in_turn(large, work),
        **in_turn(small, {"`summary` first, 20,000": Parked.summary}),
    })
    table("200,000 parked messages in a quorum queue", results)
    for name in work:
        target(f"{name} against the bare loop", results[name].rate / results["bare loop"].rate,
               least=0.1)
    target("The second time against the first",
           results["`list` again"].rate / results["`list`"].rate, least=0.9)
    target("Memory at ten times the messages",
           results["`summary`"].memory / results["`summary` first, 20,000"].memory, most=1.1)

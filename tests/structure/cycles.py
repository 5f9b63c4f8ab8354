"""An import-linter contract that bounds the size of import cycles."""

from importlinter import Contract, ContractCheck, fields, output


class SmallCycles(Contract):
    most = fields.IntegerField()

    def check(self, graph, verbose):
        cycles = {
            frozenset(reached(module, graph.find_modules_directly_imported_by))
            & reached(module, graph.find_modules_that_directly_import)
            for module in graph.modules
        }
        large = [sorted(cycle) for cycle in cycles if len(cycle) > self.most]
        return ContractCheck(kept=not large, metadata={"cycles": large})

    def render_broken_contract(self, check):
        for cycle in check.metadata["cycles"]:
            output.print_error(f"These {len(cycle)} import each other: {', '.join(cycle)}")


def reached(start, neighbours):
    found, waiting = {start}, [start]
    while waiting:
        new = neighbours(waiting.pop()) - found
        found |= new
        waiting += new
    return found

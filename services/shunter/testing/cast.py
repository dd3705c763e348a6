"""A project in which a script can take the place of any agent or tool."""

from collections.abc import Sequence
from typing import Any

from shunter.catalog.code import Code
from shunter.catalog.project import Project
from shunter.errors import ShunterError
from shunter.testing.faults import Fault
from shunter.testing.scripts import Script, is_fault


class Cast(Code):
    """Each part gets a name of its own, since two agents may run one function."""

    def __init__(self, project: Project) -> None:
        super().__init__()
        self._project = project
        self._originals: dict[str, str] = {}
        self._fixed = False

    def find(self, name: str) -> Any:
        return self._project.code.load(self._originals.get(name, name))

    def project(self) -> Project:
        """The project to run. From here on, what has no code cannot be given any."""
        data = self._project.catalog.model_dump(exclude_unset=True)
        for section, key in (("agents", "run"), ("tools", "run"), ("tools", "reconcile")):
            for name, entry in data.get(section, {}).items():
                part = _part(section, name, key)
                if entry.get(key):
                    self._originals[part] = entry[key]
                if entry.get(key) or part in self.functions:
                    entry[key] = part
        self._fixed = True
        return Project.of(data, self, self._project.source)

    def agent(self, name: str, steps: Sequence[Any]) -> Script:
        usual = self._usual("agents", name, steps)
        if self._project.catalog.agents[name].review:
            raise ShunterError(f"{name} stands for people, so it runs nothing. Use resolve.")
        _check_faults(name, steps, "an agent")
        script = Script(steps, usual, None)
        self.functions[_part("agents", name, "run")] = script._as_agent
        return script

    def tool(self, name: str, steps: Sequence[Any]) -> Script:
        usual, tool = self._usual("tools", name, steps), self._project.catalog.tools[name]
        _check_faults(name, steps, "a side effect" if tool.side_effect else "a tool")
        script = Script(steps, usual, tool)
        self.functions[_part("tools", name, "run")] = script._as_tool()
        # The real reconciler knows nothing of a stand-in's payments, and may be far away.
        reconciler = _part("tools", name, "reconcile")
        self.functions.pop(reconciler, None)
        if tool.reconcile and not all(map(is_fault, steps)):
            self.functions[reconciler] = script._as_reconciler
        return script

    def _usual(self, section: str, name: str, steps: Sequence[Any]) -> Any:
        entries = getattr(self._project.catalog, section)
        if name not in entries:
            known = ", ".join(entries) or "none"
            raise ShunterError(f"The catalog has no {section[:-1]} {name!r}. It has: {known}.")
        own = entries[name].run
        if self._fixed and not own and _part(section, name, "run") not in self.functions:
            raise ShunterError(
                f"{name} has no code in the catalog. Script it before the first run."
            )
        if sound := [step for step in steps if not is_fault(step)]:
            return sound[-1]
        if not own:
            raise ShunterError(
                f"{name} has no code in the catalog. End its script with what it is to return."
            )
        return self._project.code.load(own)


def _part(section: str, name: str, key: str) -> str:
    return f"@{section}.{name}.{key}"


def _check_faults(name: str, steps: Sequence[Any], what: str) -> None:
    for step in steps:
        if getattr(step, "__self__", None) is Fault:
            raise TypeError(f"call it: Fault.{step.__name__}()")
        if isinstance(step, Fault) and step._only_for not in (None, what):
            raise ShunterError(f"Fault.{step._name} is for {step._only_for}, and {name} is {what}.")

"""What Shunter itself says to callers, in English and Chinese."""

import re
from typing import Any

from shunter.contracts import limits
from shunter.contracts.base import clip
from shunter.contracts.catalog import Catalog, Wording
from shunter.contracts.request import Request

_PHRASES = {
    "which": (
        "I'm not sure what you need. Is it one of these?",
        "我不太确定您的需求。是下面哪一项？",
    ),
    "field": ("What is the {}?", "请提供{}。"),
    "confirm": ("Shall I go ahead? {}", "是否确认执行？{}"),
    "superseded": ("This goes on with your next message.", "此请求已由您的下一条消息接续。"),
    "needs_approval": (
        "This needs approval first. We'll continue as soon as it is given.",
        "此操作需要先审批，通过后我们会立即继续处理。",
    ),
    "needs_review": (
        "A person will look at this and get back to you.",
        "您的请求已转交人工处理，我们会尽快回复。",
    ),
    "resolved": ("A person has dealt with this.", "您的请求已由人工处理完毕。"),
    "permission_denied": ("You don't have permission to do that.", "您没有执行此操作的权限。"),
    "denied": ("This was not approved.", "此请求未获批准。"),
    "rejected": ("This request could not be accepted.", "无法受理此请求。"),
    "expired": ("This request expired while it waited.", "此请求等待时间过长，已失效。"),
    "failed": ("We couldn't finish this in time.", "我们未能及时完成此请求。"),
    "cancelled": ("This request was cancelled.", "此请求已取消。"),
    "step_failed": ("We couldn't finish all of this.", "我们未能全部完成此请求。"),
    "not_done": ("This part was not done: {}.", "以下部分未能完成：{}。"),
    "nothing_to_do": ("There was nothing to do.", "没有需要处理的事项。"),
    "done": ("Already done: {}.", "已执行的操作：{}。"),
    "unknown": ("May have been done: {}.", "可能已执行的操作：{}。"),
}
# Japanese has Chinese characters too, so its own scripts are looked for first.
_SCRIPTS = {
    "ja": re.compile("[\u3041-\u3096\u30a1-\u30fa]"),
    "ko": re.compile("[\uac00-\ud7af]"),
    "zh": re.compile("[\u3400-\u9fff]"),
}


def language_of(request: Request) -> str:
    """The language that the caller states, else the one that the text's script suggests."""
    stated = request.language or request.context.get("language")
    if isinstance(stated, str) and stated:
        return base_language(stated)
    return next((code for code, script in _SCRIPTS.items() if script.search(request.text)), "en")


def base_language(code: str) -> str:
    """`zh` for `zh-CN` or `ZH_tw`."""
    return re.split("[-_]", code[:35].lower())[0]


def say(language: str, *keys: str) -> str:
    """The phrase of the first key that has one."""
    english, chinese = next(_PHRASES[key] for key in keys if key in _PHRASES)
    return chinese if language == "zh" else english


def _pick(wording: Wording | None, language: str) -> str | None:
    if isinstance(wording, dict):
        return wording.get(language) or wording.get("en") or next(iter(wording.values()), None)
    return wording


def title(catalog: Catalog, intent: str, language: str) -> str:
    spec = catalog.intents[intent]
    about = spec.description.strip().partition("\n")[0][:200]
    return _pick(spec.title, language) or (f"{intent}: {about}" if about else intent)


def which_intent(catalog: Catalog, options: list[str], language: str) -> str:
    lines = [f"{n}. {title(catalog, intent, language)}" for n, intent in enumerate(options, 1)]
    return "\n".join([say(language, "which"), *lines])


def which_value(catalog: Catalog, field: str, language: str) -> str:
    asked = _pick(catalog.known_fields[field].ask, language)
    return asked or say(language, "field").format(field.replace("_", " "))


def whether_to(catalog: Catalog, tool: str, arguments: dict[str, Any], language: str) -> str:
    about = (
        catalog.tools[tool].description.strip().partition("\n")[0] if tool in catalog.tools else ""
    )
    details = ", ".join(f"{name}: {value}" for name, value in arguments.items())
    what = clip((about or tool) + (f" ({details})" if details else ""), limits.REPLY_CHARACTERS)
    return say(language, "confirm").format(what)

"""This module words what Shunter itself says to callers, in English and Chinese."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from shunter.contracts import limits
from shunter.contracts.base import clip
from shunter.contracts.catalog import Catalog
from shunter.contracts.catalog_section import Wording
from shunter.contracts.codec import dumps
from shunter.contracts.request import Request
from shunter.core.language.text import name_as_words

_PHRASES = {
    "which": (
        "I'm not sure what you need. Is it one of these?",
        "我不太确定您的需求。是下面哪一项？",
    ),
    "field": ("What is the {}?", "请提供{}。"),
    "confirm": ("Shall I go ahead? {}", "是否确认执行？{}"),
    "superseded": ("This goes on with your next message.", "此请求已由您的下一条消息接续。"),
    "moved_on": ("This question is no longer open.", "此问题已关闭。"),
    "remark_greeting": ("Hello! How can I help?", "您好！请问有什么可以帮您？"),
    "remark_thanks": ("You're welcome.", "不客气。"),
    "remark_goodbye": ("Goodbye!", "再见！"),
    "remark_acknowledgement": ("All right.", "好的。"),
    "remark_stall": ("Take your time.", "好的，您慢慢来。"),
    "remark_nudge": ("We're on it.", "正在为您处理。"),
    "remark_present": ("I'm here.", "在的。"),
    "remark_withdrawn": ("All right, I won't go ahead with that.", "好的，已为您撤回。"),
    "remark_too_late": (
        "I'm sorry, that has already gone ahead.",
        "抱歉，该操作已经执行，无法撤回。",
    ),
    "remark_noted": (
        "Noted. Your earlier request will be checked before it goes ahead.",
        "已记下。您之前的请求会先确认再执行。",
    ),
    "remark_dropped": (
        "I'll leave that for now. Tell me if you still want it.",
        "那这件事先不办理，如仍有需要请告诉我。",
    ),
    "remark_aside": (
        "Noted. Tell me if there is anything I can do.",
        "好的，如有需要请告诉我。",
    ),
    "remark_unclear": ("Sorry, I didn't get that.", "抱歉，我没有理解。"),
    "needs_approval": (
        "This needs approval first. We'll continue as soon as it is given.",
        "此操作需要先审批，通过后我们会立即继续处理。",
    ),
    "needs_review": (
        "A person will look at this and get back to you.",
        "您的请求已转交人工处理，我们会尽快回复。",
    ),
    "pending": (
        "We're on it, and will continue automatically. You don't need to do anything.",
        "您的请求正在处理中，稍后会自动继续，您无需任何操作。",
    ),
    "taken_over": ("A person has joined the conversation.", "人工客服已接入。"),
    "caller_wrote": ("Your message has been passed on.", "您的消息已转给人工客服。"),
    "released": (
        "The person has handed you back to the assistant.",
        "人工服务已结束，接下来由智能助手为您服务。",
    ),
    "takeover_expired": (
        "The person is no longer here, so you are back with the assistant.",
        "人工客服已离开，接下来由智能助手为您服务。",
    ),
    "resolved": ("A person has dealt with this.", "您的请求已由人工处理完毕。"),
    "permission_denied": ("You don't have permission to do that.", "您没有执行此操作的权限。"),
    "denied": ("This was not approved.", "此请求未获批准。"),
    "rejected": ("This request could not be accepted.", "无法受理此请求。"),
    "overloaded": (
        "We're too busy to take this. Please try again soon.",
        "当前请求过多，请稍后再试。",
    ),
    "tenant_budget": (
        "The usage limit has been reached. Please try again later.",
        "已达到用量上限，请稍后再试。",
    ),
    "expired": ("This request expired while it waited.", "此请求等待时间过长，已失效。"),
    "failed": ("We couldn't finish this in time.", "我们未能及时完成此请求。"),
    "cancelled": ("This request was cancelled.", "此请求已取消。"),
    "step_failed": ("We couldn't finish all of this.", "我们未能全部完成此请求。"),
    "not_done": ("This part was not done: {}.", "以下部分未能完成：{}。"),
    "unclear": (
        "I wasn't sure what you need here: {}. If that is still open, please ask for it by itself.",
        "以下内容我不太确定您的需求：{}。如仍需办理，请单独告诉我。",
    ),
    "nothing_to_do": ("There was nothing to do.", "没有需要处理的事项。"),
    "part": ("part of your request", "您请求的部分内容"),
    "aborted": ("We couldn't do this.", "我们未能完成此请求。"),
    "undone": ("Undone: {}.", "已撤销的操作：{}。"),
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
    """Return the language that the caller states, or else the one that the script suggests."""
    stated = request.language or request.context.get("language")
    if isinstance(stated, str) and stated:
        return base_language(stated)
    return _script_of(request.text)


def _script_of(text: str) -> str:
    return next((code for code, script in _SCRIPTS.items() if script.search(text)), "en")


def base_language(code: str) -> str:
    """Return the language without its region, such as `zh` for `zh-CN` or `ZH_tw`."""
    return re.split("[-_]", code[:35].lower())[0]


def say(language: str, *keys: str) -> str:
    """Return the phrase for the first of the keys that has one."""
    english, chinese = next(_PHRASES[key] for key in keys if key in _PHRASES)
    return chinese if language == "zh" else english


def pick(wording: Wording | None, language: str) -> str | None:
    """Return a catalog's text in this language, or else in English, or else its first."""
    if isinstance(wording, dict):
        return wording.get(language) or wording.get("en") or next(iter(wording.values()), None)
    return wording


def title(catalog: Catalog, intent: str, language: str) -> str:
    """Return what a caller is shown for an intent. Its internal name is the last resort."""
    spec = catalog.intent(intent)
    examples = [e for e in spec.examples if _script_of(e) == language and not re.search(r"\d", e)]
    about = _first_line(spec.description)
    if examples and not (about and _script_of(about) == language):
        about = _first_line(examples[0][0].upper() + examples[0][1:])
    return pick(spec.title, language) or about or name_as_words(intent)


def which_intent(catalog: Catalog, options: list[str], language: str) -> str:
    lines = [f"{n}. {title(catalog, intent, language)}" for n, intent in enumerate(options, 1)]
    return "\n".join([say(language, "which"), *lines])


def which_value(catalog: Catalog, field: str, language: str) -> str:
    asked = pick(catalog.known_fields[field].ask, language)
    return asked or say(language, "field").format(field.replace("_", " "))


def whether_to(
    catalog: Catalog,
    intents: Iterable[str],
    tool: str,
    values: Iterable[tuple[str, Any]],
    language: str,
) -> str:
    """Return the question that asks for a yes to one call.

    `values` are the task's inputs and the call's arguments.
    """
    about = [title(catalog, intent, language).rstrip(".。") for intent in intents]
    about.append(_about(catalog, tool))
    details = ", ".join(dict.fromkeys(line for pair in values for line in _labelled(*pair)))
    what = ": ".join(dict.fromkeys(filter(None, about))) + (f" ({details})" if details else "")
    return say(language, "confirm").format(clip(what, limits.REPLY_CHARACTERS))


def what_was_done(catalog: Catalog, tools: Iterable[str], status: str, language: str) -> str:
    """Return a sentence about side effects. It gives the tools' descriptions, never their names."""
    abouts = (_about(catalog, tool) or say(language, "part") for tool in tools)
    return say(language, status).format("; ".join(dict.fromkeys(abouts)))


def what_was_unclear(clauses: Iterable[str], language: str) -> str:
    """Return the sentences that quote what was not understood. With no clauses they quote none."""
    quoted = ", ".join(f"“{clause}”" for clause in clauses)
    return say(language, "unclear").format(quoted or say(language, "part"))


def _about(catalog: Catalog, tool: str) -> str:
    spec = catalog.tools.get(tool)
    return _first_line(spec.description).rstrip(".。") if spec else ""


def _labelled(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _labelled(f"{name} {key}", item)
    else:
        yield f"{name_as_words(name)}: {value if isinstance(value, str) else dumps(value).decode()}"


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0][:200]

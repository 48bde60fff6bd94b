"""The many words for who spoke, as the four roles."""

import re
import unicodedata
from functools import lru_cache

from forensics.config.vocabulary import Role

_ENUM_TYPE = re.compile(r"^\w*(Role|Type|Sender|Author|Enum)\.")
_WORDS: dict[Role, str] = {
    "user": """user human customer client visitor enduser usermessage humanmessage humanmessagechunk prompter guest
        contact usr inbound incoming in question lead benutzer utilisateur usuario usuário cliente""",
    "assistant": """assistant ai bot chatbot agent model gpt chatgpt llm claude apimessage aimessage aimessagechunk
        assistantmessage botmessage virtualagent outbound outgoing out answer agentbot outboundapi outboundreply
        assistent asistente assistente""",
    "system": "system developer systemmessage systemmessagechunk",
    "tool": "tool function toolmessage toolmessagechunk functionmessage toolresult ipython",
}
_ROLE_BY_WORD = {word: role for role, words in _WORDS.items() for word in words.split()}


@lru_cache(maxsize=1024)
def known_role(value: str) -> Role | None:
    """An enum may be written with its type, as in MessageRole.USER."""
    word = unicodedata.normalize("NFKC", _ENUM_TYPE.sub("", value[:40])).casefold()
    return _ROLE_BY_WORD.get(re.sub(r"[\W_]", "", word)) if len(value) < 40 else None

"""Text for readers of bulletins, which come in several languages."""

from typing import Self


class Message(str):
    """English text that remembers its template and values, so that it can be translated."""

    template: str
    values: dict[str, object]

    def __new__(cls, template: str, **values: object) -> Self:
        message = super().__new__(cls, template.format(**values))
        message.template, message.values = template, values
        return message

"""Asking the wearer "are you all right?" after a fall. This reads no clock and does no I/O.

- Each fall gets a question with a new random number. The band buzzes for the newest.
- The question is put again until the band confirms it. If it has not within CONFIRM_WITHIN seconds, or if the
  link has a fault, the band is unreachable.
- A press names the question that it answers, and cancels that fall and the earlier ones that are still being
  asked about. So a late or repeated message can never cancel a later fall.
- A call for help ends every question, unanswered.
- Once a question has ended without an answer, phones are told, and no press cancels its fall any more.
"""

from dataclasses import dataclass
from secrets import randbelow
from typing import Literal

from edge.sources.band import Band

CONFIRM_WITHIN = 3.0  # seconds; the question is put again each second, so this allows for two that are lost

Unanswered = Literal["no_answer", "unreachable"]


@dataclass
class _Question:
    alert_id: str
    band: Band
    asked_at: float
    seconds: float  # that the wearer has to answer
    confirmed: bool = False


class Questions:
    __slots__ = ("waiting",)

    def __init__(self) -> None:
        self.waiting: dict[int, _Question] = {}  # by number, oldest first

    def ask(self, alert_id: str, band: Band, seconds: float, now: float) -> None:
        number = 1 + randbelow(2**31 - 1)
        self.waiting[number] = _Question(alert_id, band, now, seconds)
        band.ask(number, seconds)

    def confirm(self, number: int) -> None:
        for each in self._up_to(number):
            self.waiting[each].confirmed = True

    def answer(self, number: int) -> list[str]:
        """The ids of the alerts that this press cancels."""
        return [self._end(each) for each in self._up_to(number)]

    def withdraw(self, alert_id: str) -> None:
        """Stop asking about an alert that has been closed in another way."""
        for number, question in list(self.waiting.items()):
            if question.alert_id == alert_id:
                self._end(number)

    def give_up(self) -> list[str]:
        """End every question, and return the ids of their alerts."""
        return [self._end(number) for number in list(self.waiting)]

    def tick(self, now: float, *, link_works: bool) -> dict[str, Unanswered]:
        """The alerts whose questions have just ended without an answer, and why."""
        ended: dict[str, Unanswered] = {}
        for number, question in list(self.waiting.items()):
            waited = now - question.asked_at
            if not link_works or (not question.confirmed and waited >= min(CONFIRM_WITHIN, question.seconds)):
                ended[self._end(number)] = "unreachable"
            elif waited >= question.seconds:
                ended[self._end(number)] = "no_answer"
            elif not question.confirmed and number == next(reversed(self.waiting)):
                question.band.ask(number, question.seconds - waited)
        return ended

    def _up_to(self, number: int) -> list[int]:
        numbers = list(self.waiting)
        return numbers[: numbers.index(number) + 1] if number in self.waiting else []

    def _end(self, number: int) -> str:
        question = self.waiting.pop(number)
        question.band.stop_asking(number)
        return question.alert_id

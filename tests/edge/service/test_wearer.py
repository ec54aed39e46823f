from hypothesis import given
from hypothesis import strategies as st

from edge.service.wearer import Questions


class Buzzer:
    def __init__(self):
        self.asked, self.stopped = [], []

    def ask(self, question, seconds):
        self.asked.append(question)

    def stop_asking(self, question):
        self.stopped.append(question)


def asking(*alert_ids):
    band = Buzzer()
    questions = Questions()
    for alert_id in alert_ids:
        questions.ask(alert_id, band, 30, 0)
    return questions, band


def test_a_confirmed_question_runs_out_on_time_and_a_late_press_cancels_nothing():
    questions, band = asking("a")
    questions.confirm(band.asked[0])
    assert [questions.tick(now, link_works=True) for now in (29.9, 30, 31)] == [{}, {"a": "no_answer"}, {}]
    assert (questions.answer(band.asked[0]), band.stopped) == ([], band.asked)


def test_a_band_that_never_confirms_is_asked_again_and_is_then_unreachable():
    questions, band = asking("a")
    assert [questions.tick(now, link_works=True) for now in (1, 2, 3)] == [{}, {}, {"a": "unreachable"}]
    assert band.asked == [band.asked[0]] * 3


def test_a_link_that_fails_while_the_band_buzzes_ends_the_wait():
    questions, band = asking("a")
    questions.confirm(band.asked[0])
    assert questions.tick(5, link_works=False) == {"a": "unreachable"}


def test_an_alarm_that_a_carer_answers_stops_the_buzzing():
    questions, band = asking("a")
    questions.withdraw("a")
    assert (band.stopped, questions.tick(60, link_works=True)) == (band.asked, {})


@given(st.lists(st.integers(0, 3), max_size=8))
def test_presses_in_any_order_and_number_never_cancel_a_later_fall(presses):
    questions, band = asking(*"abcde")
    cancelled = [alert_id for press in presses for alert_id in questions.answer(band.asked[press])]
    assert cancelled == list("abcde"[: max(presses, default=-1) + 1])
    assert sorted([*cancelled, *questions.tick(30, link_works=True)]) == list("abcde")

import pickle

from bnpclass.base.messages import Mention, mention


def test_a_message_is_its_python_text_and_survives_pickling():
    more = mention("{draws} or {method='exact'}", draws=4000)
    message = "{odd} " + mention("{:,} rows of {!r}: use {}.", 1200, "{x}", more)
    assert message == "{odd} 1,200 rows of '{x}': use draws=4000 or method='exact'."
    copy = pickle.loads(pickle.dumps(ValueError(message))).args[0]
    assert copy == message
    mentions = [part[1:] for part in copy.parts if isinstance(part, Mention)]
    assert mentions == [("draws", 4000), ("method", "exact")]

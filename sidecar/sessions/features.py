"""The word features that the classifier uses. They capture phrasing, while an embedding captures the topic."""

import re
from itertools import pairwise

from sidecar.text.terms import fold

_SENTENCE_CHARS = 500
_CODE = re.compile(r"`[^`]+`|\b\w++(?:[_./]\w++)+(?:\(\))?")
_TOKEN = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\d_\u3040-\u30ff\u3400-\u9fff]+|\d+|[?!:,;=%]")

# Groups of words with a similar role, so that the classifier generalises from one word to its group. They are only
# features: the weights come from the examples.
_CLASSES = {
    "ALWAYS": "always immer stets siempre toujours sempre altijd zawsze всегда",
    "NEVER": "never nobody nie niemals nunca jamas jamais mai nooit nigdy никогда forbidden banned prohibited verboten",
    "EVERY": """every all any anything everything everyone whenever whatever alle alles jede jeder jedes todo todos
        toda todas cada tout tous toutes chaque ogni tutti elke все""",
    "SCOPE": """codebase repo everywhere anywhere convention conventions policy rule standard norm habit default
        uberall regel regla regle regra""",
    "MUST": "must mandatory required muss mussen debe deben doit doivent deve",
    "WE": "we our us wir uns unser unsere nosotros nuestro nuestra nous notre nosso nossa",
    "ME": "i im ive id ill my me myself ich mich mein meine yo mi je mon moi eu meu minha",
    "THEY": "they their theyre customers clients vendor provider hosting",
    "HEDGE": """maybe probably perhaps might could seems seem feels guess think thinking wonder wondering curious
        possibly vielleicht quizas talvez""",
    "SUPPOSE": """suppose supposing imagine hypothetically hypothetical theoretically pretend someday would wed
        angenommen imagina supongamos imaginons""",
    "ONCE": "today tonight once temporarily temporary ausnahmsweise heute hoy aujourdhui hoje",
    "CHANGED": """now anymore nowadays longer instead changed switched moved stopped dropped henceforth jetzt ahora
        desormais maintenant agora""",
    "UNDO": "scrap scrapped ditch ditched revert reverted reverse reversed abandon abandoned forget mistake withdraw",
    "TASTE": "prefer prefers personally taste rather hate love lieber prefiero prefere prefiro",
    "PAST": "was were had did didnt saw noticed came got went broke remember yesterday ago",
    "BROKEN": """broken failing fails failed crash crashes crashing wrong error errors bug stuck slow missing
        complaining complaints complain""",
    "NOT": "not no dont doesnt cant cannot wont isnt arent nicht kein keine pas nao",
}
_CLASS_OF = {word: name for name, members in _CLASSES.items() for word in members.split()}
CLASS_WORDS = frozenset(_CLASS_OF)


def features(sentence: str) -> set[str]:
    """The sentence's words and bigrams, the same with each word replaced by its class, and its length."""
    plain = _CODE.sub(" CODE ", fold(sentence[:_SENTENCE_CHARS]).casefold().replace("'", ""))
    tokens = ["0" if token[0].isdigit() else token for token in _TOKEN.findall(plain)]
    classed = list(map(_classed, tokens))
    pairs = (f"{one} {other}" for each in (tokens, classed) for one, other in pairwise(["^", *each, "$"]))
    # The first word often tells an order or a question from a statement, so it counts three times.
    first = (f"first {copy} {each[0]}" for each in (tokens, classed) if each for copy in (2, 3))
    return {*tokens, *classed, *pairs, *first, f"length {min(len(tokens).bit_length(), 6)}"}


def _classed(token: str) -> str:
    ending = next((each for each in ("ed", "ing") if len(token) > len(each) + 3 and token.endswith(each)), None)
    return _CLASS_OF.get(token) or (f"-{ending}" if ending else token)

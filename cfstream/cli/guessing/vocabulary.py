"""Words that teams use in their column names and cells."""

import itertools
import re
import unicodedata
from typing import Final


def _words(text: str) -> frozenset[str]:
    return frozenset(word.replace("_", " ") for word in text.split())


# For each field, the words that mark its column: first the telling ones, then the weaker ones.
NAMES: Final = {
    "score": (
        _words("score scorecard scoring punkte punktzahl puntuacion puntaje punteggio pontuacao"),
        _words(
            "probability prob proba pd p risk prediction pred confidence likelihood fico points "
            "rating risiko risque riesgo wahrscheinlichkeit probabilite probabilidad bonitat"
        ),
    ),
    "label": (
        _words(
            "label outcome target truth actual default defaulted fraud chargeback repaid bad good "
            "ergebnis ausfall resultat resultado esito"
        ),
        _words("status state result y class performance paid estado statut stato"),
    ),
    "id": (
        _words("id uuid guid identifier"),
        _words("ref reference key no nr num number nummer numero antrag application case txn"),
    ),
    "time": (
        _words(
            "decided decision scored applied application created timestamp ts event antragsdatum"
        ),
        _words(
            "time date at on when day datum zeit fecha data issued d recorded closed month period "
            "dt datetime"
        ),
    ),
    "explored": (
        _words("explored explore exploration holdout hold_out control random randomised"),
    ),
    "accepted": (
        _words("accepted approved allowed granted decision action entscheidung genehmigt"),
        _words("status state result outcome"),
    ),
    "propensity": (_words("propensity"),),
    "amount": (_words("amount amnt amt principal betrag montant importe importo monto"),),
    "eligible": (_words("eligible eligibility"),),
}
NEVER: Final = {
    "score": _words("id date time version threshold cutoff band propensity explore exploration"),
    "label": _words(
        "predicted prediction pred expected alert marital employment "
        "prior previous prev history historical on_file"
    ),
    "time": _words(
        "birth birthdate dob born geburtsdatum naissance nacimiento nascita nascimento "
        "geboortedatum due duedate expiry maturity"
    ),
    "accepted": _words("not declined rejected blocked denied"),
    "eligible": _words("not"),
}
NOT_DECISION_TIME: Final = _words(
    "closed close closure end updated update modified last report reporting snapshot as_of extract "
    "export load loaded etl default chargeback dispute outcome label paid repaid first_payment "
    "account_created customer user signup registered"
)
"""In a date's name, the words for what happened before or after the decision."""

ACCEPTED: Final = _words(
    "accept accepted approve approved allow allowed pass passed granted funded booked "
    "genehmigt angenommen accepte approuve aprobado aceptado ja oui si"
)
DECLINED: Final = _words(
    "decline declined reject rejected deny denied block blocked refuse refused "
    "abgelehnt rechazado denegado nein non"
)
ANY_DECISION: Final = _words("decision action entscheidung")
"""In a column's name, the words that do not say whether 1 is accepted."""
GOOD: Final = _words(
    "good fully_paid paid paid_off paid_in_full repaid settled legit legitimate genuine "
    "not_fraud no_fraud no_default non_default gut getilgt"
)
BAD: Final = _words(
    "bad charged_off charge_off chargeoff default defaulted written_off write_off "
    "fraud fraudulent chargeback schlecht ausgefallen ausfall"
)
OPEN: Final = DECLINED - {"nein", "non"} | _words(
    "unknown pending current open active ongoing in_progress issued tbd ? "
    "offen laufend unbekannt inconnu en_cours pendiente"
)
CASE: Final = _words("application loan case transaction txn payment order antrag")
"""In an id's name, the words for what is decided on."""
_NAMES_BAD: Final = BAD | _words(
    "defaults bads frauds chargebacks delinquent delinquency dpd arrears npl loss disputed"
)
_NAMES_GOOD: Final = GOOD | _words("performing")
_NEGATIONS: Final = _words("no not non never kein")
NOT_TAKEN_UP: Final = _words("not_taken_up ntu")


def words_of(name: str) -> set[str]:
    """The words of "riskScore", "Risk score" or "model.risk_score", and pairs of neighbours."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    words = re.findall(r"[a-z]+", without_accents(spaced).lower())
    return {*words, *map(" ".join, itertools.pairwise(words))}


def names_a_good_outcome(name: str) -> bool | None:
    """Whether true, in a column of this name, is the good outcome. None if it does not say."""
    words = {
        word for word in words_of(name) if word.split()[0] not in _NEGATIONS or " " not in word
    }
    is_good, is_bad = bool(words & _NAMES_GOOD), bool(words & _NAMES_BAD)
    return None if is_good == is_bad else is_good != bool(words & _NEGATIONS)


def plain_word(value: str) -> str:
    return re.sub(r"[\s_-]+", " ", without_accents(value))


def without_accents(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))

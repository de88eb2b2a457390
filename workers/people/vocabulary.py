"""Every word by which Muster guesses what a column's name, or a label, means.

A name is weak evidence, so a rule may use these to take the safe side or to ask less of the data.
The words that cells are written in, such as months and yes or no, belong to the table reader.
"""

import re
from functools import cached_property, lru_cache

from ...shared.table import name_words

_LONGEST_WORD = 40  # letters; past that, trying every way to split a word takes too long


class Words:
    """Regular expressions, each for a whole lower-case word. A `_` joins the words of a phrase."""

    def __init__(self, listed: str) -> None:
        self.listed = listed
        self.pattern = f"(?:{'|'.join(listed.split()).replace('_', ' ?')})"

    @cached_property
    def _whole(self) -> re.Pattern[str]:
        """Compiled on first use: all of them would add 30 ms to the start of every process."""
        return re.compile(rf"\b{self.pattern}\b")

    def __or__(self, other: "Words") -> "Words":
        return Words(f"{self.listed} {other.listed}")

    def occur_in(self, text: str) -> bool:
        return self._whole.search(_spaced(text)) is not None

    def begin(self, text: str) -> bool:
        return self._whole.match(_spaced(text)) is not None

    def end(self, text: str) -> bool:
        return any(map(self._whole.fullmatch, name_words(text)[-1:]))

    def make_up(self, text: str) -> bool:
        words = name_words(text)
        return bool(words) and all(map(self._whole.fullmatch, words))

    def spell(self, text: str) -> bool:
        """Whether the text, with its words run together, is one of these."""
        return self._whole.fullmatch("".join(name_words(text))) is not None


# Leaving. These plainly speak of it,
LEAVING = Words(
    r"terminat\w* term(?:d|ed) term_(?:reason|type|date|dt|code)\w* separat(?:ed|ion)\w* resign\w* "
    r"attrit\w* exit(?:s|ed|date|reason|type)? leavers? leaving severance dismiss(?:ed|al) fired "
    r"laid_off offboard\w* quits? quitting churn(?:ed)? departed departure regrett\w* austritt\w* "
    r"kündigung\w* rehire_elig\w* elig\w*_(?:for)?_rehire last_(?:working)?_day "
    r"(?:date|reason|year)_left left_(?:date|reason|company)"
)
# and these do as a status, though in a name they may not: `former_employer`, `left_handed`.
GONE = LEAVING | Words(r"left gone former inactive retired withdrawn deceased turnover termin\w*")
PRESENT = Words(r"stay\w* active current employed retained")
STATUS = GONE | Words("status active employed event")
# A status's labels and names, also in German, Spanish, Portuguese, French, Italian and Dutch.
_GONE_LABELS = GONE | Words(
    r"discharged redundan\w+ ended died death retire(?:e|ment) layoff no_longer "
    r"ex\s\w+ ex(?:employee|staff|member|worker)s? "
    r"ausge(?:treten|schieden) gekündigt entlassen inaktiv ehemalig\w* baja despedid[oa] "
    r"cesad[oa] inac?tiv[oa] desligad[oa] demitid[oa] renuncia jubilad[oa] sortie? partie? "
    r"licenciée? d[eé]mission\w* inactif cessat[oa] dimess[oa] licenziat[oa] uit_dienst ontslagen"
)
_PRESENT_LABELS = PRESENT | Words(
    r"still working on_leave leave_of_absence loa (?:re)?hired? aktiv beschäftigt ac?tiv[oa] alta "
    r"vigente actif pr[eé]sente? attiv[oa] in_forza actief in_dienst"
)
_NOT = Words("no not non nicht")
NAMES_A_STATUS = STATUS | Words(r"\w+status estado estatus situaci[oó]n situação statut stato")
REHIRE = Words(r"re_hire\w* reinstat\w* return\w* wiedereintritt\w* reingreso réembauche")
# Beside these, leaving is someone else's, or has not happened.
OF_OTHERS = Words("intent intentions? rate team prior previous past")
_ABOUT_AN_EXIT = Words("reason end")
_PART_OF_LEAVING = re.compile("term|exit|leav|left|separat|resign|quit|attrit")

# Which way is good.
UNWANTED = GONE | Words(
    r"leave term$ absen\w* abandon\w* theft accidents? errors? late complaints? burnout reject\w* "
    r"fail\w* drop_outs? unsuccessful unsatisfactory poor bad"
)
WANTED = PRESENT | Words(r"hired accepted pass\w* success\w* good")
DENIAL = Words("no not non false 0$ low$")
# Less of these may be better, and these may turn a name's sense round.
_COSTLY = Words(
    r"time costs? injur\w* incidents? defects? mistakes? delays? tard\w* sick\w* missed shrink\w* "
    r"violations? warnings? disciplin\w* grievances? escalat\w* rework scrap waste loss(?:es)? "
    r"lost stress\w* exhaust\w* risk fraud misconduct wait\w* aht latency downtime overdue "
    r"rank\w* cancel\w* refunds? returns bugs? faults? noshows? fehl\w+ fluktuation krank\w* "
    r"unf[aä]ll\w* ausen\w+ rotaci[oó]n errores accidentes quejas retards? d[eé]mission "
    r"cwbs? counter_productiv\w* devian\w* withdrawal"
)
_NEGATION = Words("no not non never without free zero un")
_PLAIN_BESIDE_UNWANTED = Words(
    r"is has was did flag ind status yn employee emp staff voluntary voluntarily early the company "
    r"job within in first per of num number count total days? months? years? \d+"
)

# Time.
TIME_UNITS = ("day", "week", "month", "quarter", "year")
UNITS_OF_SERVICE = {
    "year": Words("y yrs? years? j jahre? a años? anos? ans? ann[oi] jaar"),
    "month": Words("m mos? mths? months? monate? mes(?:es|e|i)? mois maand(?:en)?"),
    "week": Words("w wks? weeks? wochen? semanas? semaines? settiman[ae] weken"),
    "day": Words("d days? tage? d[ií]as? jours? giorn[oi] dag(?:en)?"),
}
PAY_UNITS = {
    "year": Words(r"annual\w* year\w* jahres\w* anual annuel\w* annu[oa] jaar\w*"),
    "month": Words(r"month\w* monat\w* mensual mensuel\w* mensal mensile maand\w*"),
    "week": Words(r"week\w* wochen\w* semanal hebdo\w* settimanale"),
    "day": Words(r"day daily tages\w* diari[oa] journalier giornalier[oa] dag\w*"),
    "hour": Words(r"hour\w* stunden\w* hora horaire orari[oa] uur\w*"),
}
CALENDAR = Words(" ".join(TIME_UNITS)) | Words("date period")
AGE = Words("age")
SERVICE = AGE | Words("years yrs months weeks days tenure seniority service since")
TIME_UNTIL = Words("tenure (?:days|weeks|months|years|time)_(?:to|until|till|before)")

# Numbers: those that add up through a period, any that measure, and those that only label.
TOTALS = Words(
    "pay paid payroll earnings earned wages? salary gross compensation comp income overtime hours "
    "minutes days shifts sales revenue ytd total"
)
AMOUNTS = (
    SERVICE
    | TOTALS
    | Words(r"experience bonus rate score rating percent\w* pct distance size count amount")
)
RANK, NAME, ID = Words("rank"), Words("name"), Words("id")
LABELS = ID | NAME | Words("code zip zipcode postcode")
KEYS = ID | Words(
    "uuid guid [ceprsu]id respid seqn key number num no nr nbr code pernr matr[ií]cul[ae] "
    r"\w*(?:nummer|numero|número)"
)
CODES = (
    LABELS
    | KEYS
    | Words(
        "team store shop site branch unit dept department location office plant group org region "
        "cent(?:er|re) manager supervisor job division"
    )
)

# People.
_PERSON = "employee|emp|ee|person|personnel|staff|worker|applicant|candidate|respondent|member"
ID_OF_PERSON = Words(
    f"(?:{_PERSON}|participant|subject|user|case|record|row|response|badge|payroll|serial)?"
    "(?:id|uuid|guid|identifier) "
    f"(?:{_PERSON}|case|record|row|badge|payroll|serial|sr|sl)(?:number|num|no|nr|code|key) "
    f"id(?:{_PERSON}|participant|subject|user|student) studentid "
    f"{_PERSON} ssn rownames index unnamed0 e?mail(?:address)?"
)
_NAME = "(?:names?|nme?)"
_GIVEN_OR_FAMILY = "first|fr?st|last|lst|middle|mid|given|family|preferred|maiden|sur|fore|nick"
NAME_OF_PERSON = Words(
    f"(?:{_PERSON})?(?:{_GIVEN_OR_FAMILY}|full|legal)?name "
    f"(?:{_PERSON})?(?:{_PERSON}|{_GIVEN_OR_FAMILY}|full|legal){_NAME} "
    f"nameof(?:{_PERSON})"
)
PART_OF_A_NAME = Words(
    f"(?:{_GIVEN_OR_FAMILY}|suffix)_{_NAME} ^first$ ^last$ "
    r"(?:middle|first|last)_init(?:ial)?\d* initials name_(?:first|last|middle|suffix) [flm]name "
    "(?:vor|nach|familien|achter|voor)naa?me? apellidos? pr[eé]nom cognome sobrenome"
)
_PROTECTED_WORDS = {
    "sex": "sex gender male female woman women transgender pregnant pregnancy lgbt lgbtq "
    "sexual geschlecht sexo sexe genero género gênero sesso geslacht kön płeć nonbinary",
    "race": "race races racial ethnic ethnicity ethnicities hispanic latino latina latinx "
    "minority caucasian bame raza etnia raça ethnie ethnizität urm urg bipoc eeo nonwhite "
    "underrepresented indigenous aboriginal africanamerican nativeamerican americanindian "
    "pacificislander multiracial caste skincolou?r torresstrait seaislander atsi m[aā]ori pasifika "
    "firstnations? nativehawaiian alaskan?native ind[ií]gena autochtone [eé]tnic[oa] ethnique "
    "hisp hispan afr?(?:ic)?am(?:er)? am(?:er)?ind(?:ian)? nat(?:ive)?am(?:er)? pacisl? "
    "raceeth ethn ethnicit nonwht",
    "national origin": "nationality nationalities nationalorigin citizen citizenship ancestry "
    "birth(?:place|country|city|state|town|county|region|province|nation) immigrant "
    "immigration migrant foreignborn bornabroad "
    "nativecountry origincountry nativelanguage mothertongue nationalität nationalité "
    "staatsangeh(?:ö|oe)rigkeit herkunft herkunftsland geburtsort geburtsland "
    "migrationshintergrund nacionalidade? nazionalità nationaliteit nesb cald firstlanguage "
    "homelanguage nativespeaker muttersprache erstsprache moedertaal madrelingua",
    "religion": r"(?:l|ir|non|imp)?relig(?!ib)\w* faith creed konfession church(?!ill)\w* mosque "
    r"synagogue worship pray(?:er|ing|s)?(?:freq\w*)? bornagain evangelical kirchensteuer",
    "disability": "disab disabl disability disabilities disabled handicap handicapped discapacidad "
    "(?:schwer)?behinder(?:t|ung) deficiência",
    "veteran status": "veteran veterans vetstatus protectedvet militarystatus militaryservice",
    "marital status": "marital married marriage divorced widowed spouse civilstatus "
    "familienstand estadocivil",
}
# Words that run together with those in names such as `Maritalstatus` and `empgender`.
_JOINING_WORDS = (
    "is|has|emp|employee|applicant|candidate|person|worker|staff|self|legal|id|code|cd|desc|"
    "description|status|stat|group|grp|type|category|cat|flag|ind|name|identity|orientation|"
    "origin|background|affiliation|short|full|or|at|birth|eeo"
)
_ANY_PROTECTED = "|".join(" ".join(_PROTECTED_WORDS.values()).split())
_PROTECTED = {
    attribute: re.compile(
        rf"(?:{_JOINING_WORDS})*(?:{'|'.join(words.split())})(?:{_JOINING_WORDS}|{_ANY_PROTECTED})*"
    )
    for attribute, words in _PROTECTED_WORDS.items()
}


_PLACE_OF_BIRTH = Words(
    "(?:country|place|city|town|state|region|nation)_of_(?:birth|origin) born_in "
    r"where_\w+_you_born (?:lugar|pa[ií]s)_de_(?:nacimiento|origen) (?:lieu|pays)_de_naissance "
    "(?:pa[ií]s|ciudad|d[oó]nde|onde)_(?:naciste|naci[oó]|nasceu)"
)
_OWN_LANGUAGE = Words(
    r"non_english_speaking languages?_(?:\w+\s){0,3}at_home language_other_than_english "
    "english_(?:is_|as_)(?:an?_|my_|your_)?(?:second|additional)_language "
    "(?:lengua|l[ií]ngua|idioma)_matern[ao] langue_maternelle"
)
# A group's name is also an ordinary word, so it counts only with none but these beside it.
_BESIDE_A_GROUP = Words(_JOINING_WORDS.replace("|", " ")) | Words(
    r"and non not dummy indicator yn pct percent share eth alone only american other \d+"
)
_GROUP_NAMES = {
    "race": Words(
        "black white asian african arab roma aian nhpi poc south_sea islander m[eé]tis inuit sami "
        "eth cauc wht aapi nhopi"
    ),
    "sex": Words("fem feml"),
    "religion": Words("christian catholic protestant muslim jewish hindu buddhist sikh atheist"),
    "national origin": Words("foreign foreigner esl eal lote ell lep immig"),
    "veteran status": Words("vet military"),
}

AGE_ATTRIBUTE = "age"
_AGE_OR_BIRTH = Words(
    f"(?:{_PERSON}|resp|pp)?age(?:group|grp|band|range|bracket|cat|years|yrs|athire)? "
    "aged dob yob birth(?:date|day|year|dt|yr)? dateofbirth yearofbirth born how_old âge edad "
    "idade età leeftijd alter(?:sgruppe)? geburts(?:datum|jahr|tag) nacimiento nascimento "
    "naissance ^(?:is_)?(?:over|under|above|below|older_than)_[3-6][05]$ "
    "^(?:is_)?[4-6][05]_(?:plus|or_over)$ ^generation$ naciste naci[oó] nasceu nascita "
    "geboren jahrgang geboorte(?:jaar|datum) födelseår fødselsår syntymävuosi urodzenia рождения "
    "возраст wiek ålder wie_alt cu[aá]ntos_años_tienes?$ êtes_vous_née? 年齢 年龄 出生年份? 生年"
)
_OF_A_THING = Words(
    "account ticket case claim invoice equipment machine vehicle car building company firm store "
    "requisition posting"
)
NOT_AGES = TOTALS | Words(r"tenure service experience distance size score percent\w* pct")
NOT_BIRTHS = (
    NOT_AGES
    | LEAVING
    | LABELS
    | _OF_A_THING
    | Words(r"hired? start\w* join\w* entry graduat\w* promot\w* founded built cohort fiscal")
)

# Labels of each attribute's groups: those that plainly are, and those that may be something else.
GROUPS = {
    "sex": (
        Words(
            "males? females? ^man$ woman non_binary transgender männlich weiblich ^mann$ ^frau$ "
            "hombre mujer masculin[oe]? f[eé]m[ei]nin[oe]? homme femme maschio femmina vrouw "
            "heterosexual bisexual gay lesbian 男性? 女性?"
        ),
        Words("m f w x men women divers straight"),
    ),
    "race": (
        Words(
            "asian caucasian hispanic latin[oax] african_american american_indian native_american "
            "pacific_islander alaskan?_native indigenous aboriginal maori multiracial biracial "
            "races non_white white_british black_(?:african|caribbean|british) minority urm "
            "pard[oa] mestiz[oa] ind[ií]gena afam cauc hisp amind(?:ian)?"
        ),
        Words("white black african coloured indian chinese malay arab mixed blanc[oa] negr[oa]"),
    ),
    "national origin": (
        Words(
            "citizen foreign_born native_born born_abroad immigrant permanent_resident ^american$ "
            "^british$ ^mexican$ ^canadian$ ^indian$ ^nigerian$ ^brazilian$ ^australian$ "
            "^pakistani$ ^egyptian$ saudi$"
        ),
        Words(
            "german french spanish italian polish turkish chinese japanese korean russian irish "
            "dutch filipino vietnamese romanian portuguese"
        ),
    ),
    "religion": (
        Words(
            r"christian(?:ity)? catholic protestant muslim islam jewish judaism hindu(?:ism)? "
            r"buddhis[tm] sikh(?:ism)? atheist agnostic religio\w+ katholisch evangelisch "
            r"konfessionslos cat[oó]lic[oa] catholique musulm[aá]ne?"
        ),
        Words("orthodox"),
    ),
    "disability": (Words("disabled disabilit(?:y|ies)"), Words("able bodied")),
    "veteran status": (Words("veteran"), Words("civilian")),
    "marital status": (
        Words(
            "(?:un)?married divorced widow(?:ed|er)? verheiratet ledig geschieden casad[oa] "
            "solter[oa] divorciad[oa] mariée? célibataire divorcée?"
        ),
        Words("single separated"),
    ),
    AGE_ATTRIBUTE: (
        Words("years_old millenn?ials? boomers? gen(?:eration)?_[xyz]"),
        Words("young old older younger"),
    ),
}
MALE = Words(
    "(?:cis|cisgender)?(?:males?|man|men|masculin[oe]?|hombre|var[oó]n|homem|homme|mann|männlich|"
    "maschio|uomo|男性?)(?:cis|cisgender)?"
)
FEMALE = Words(
    "(?:cis|cisgender)?(?:females?|wom[ae]n|f[eé]m[ei]nin[oea]?|mujer|mulher|femme|frau|weiblich|"
    "femmina|donna|vrouw|女性?)(?:cis|cisgender)?"
)
# Each spells one group, with its words run together.
SYNONYMS = (
    MALE,
    FEMALE,
    Words("nonbinary enby nobinari[oae] nonbinaire nichtbinär"),
    Words("white caucasian whiteorcaucasian whitecaucasian"),
    Words("black africanamerican black(?:or)?africanamerican"),
    Words("hispanic latin[oax] hispanic(?:or)?latin[oax]"),
    Words("heterosexual straight"),
    Words("muslim islam"),
    Words("christian christianity"),
    Words("jewish judaism"),
    Words("hindu hinduism"),
    Words("buddhist buddhism"),
)
NO_ID = Words("unknown anon anonymous none missing na tbd unbekannt anonym desconocido inconnu")
NO_GROUP = Words(
    r"other others unknown u$ o$ none n_a$ prefer\w* declin\w* undisclosed unspecified "
    "(?:i_)?(?:do_)?not_(?:specified|stated|disclosed|given|wish) two_or_more$ keine_angabe otro "
    "autre"
)


def protected_attribute(name: str) -> str | None:
    """The protected attribute that a column is plainly named for, if any. Age is apart."""
    words = name_words(name)
    joined = [*words, *map(str.__add__, words, words[1:])]
    for attribute, pattern in _PROTECTED.items():
        if any(len(word) < _LONGEST_WORD and pattern.fullmatch(word) for word in joined):
            return attribute
    if _PLACE_OF_BIRTH.occur_in(name) or _OWN_LANGUAGE.occur_in(name):
        return "national origin"
    for attribute, groups in _GROUP_NAMES.items():
        if groups.spell(name) or (
            groups.occur_in(name) and (groups | _BESIDE_A_GROUP).make_up(name)
        ):
            return attribute
    return None


def is_named_for_age(name: str) -> bool:
    return _AGE_OR_BIRTH.occur_in(name) and not _OF_A_THING.occur_in(name)


def is_named_for_exit(name: str) -> bool:
    return LEAVING.occur_in(name) and not OF_OTHERS.occur_in(name)


def says_gone(label: str) -> bool:
    """Whether a status's label is a leaver's, as `Fired` and `Not active` are."""
    if _NOT.begin(label) and not _GONE_LABELS.begin(label):
        return _PRESENT_LABELS.occur_in(label)
    return _GONE_LABELS.occur_in(label)


def says_present(label: str) -> bool:
    return _PRESENT_LABELS.occur_in(label) and not says_gone(label)


def may_be_about_exits(name: str) -> bool:
    """As a status, a reason or an end may be."""
    return STATUS.occur_in(name) or _ABOUT_AN_EXIT.occur_in(name)


def hints_at_leaving(name: str) -> bool:
    """Even inside a word, as in `EMPTERMCD`."""
    return GONE.occur_in(name) or _PART_OF_LEAVING.search(name.casefold()) is not None


def is_unwanted(name: str, value: str = "") -> bool:
    """Whether more of the column `name`, or its having `value`, is bad.

    A value that speaks for itself decides, as in `Attrition = Stayed`. A no turns the sense round.
    """
    if UNWANTED.occur_in(value) or WANTED.occur_in(value):
        is_bad = UNWANTED.occur_in(value)
    else:
        is_bad = UNWANTED.occur_in(name) and not TIME_UNTIL.occur_in(name)
    return not is_bad if DENIAL.begin(value) else is_bad


def leaves_direction_in_doubt(name: str, *, is_yes_no: bool) -> bool:
    """Whether the name hints that less may be better, without plainly saying so.

    `Attrition` and `absences` are plain. `complaints_resolved` and `no_show` are not, and a number
    called `turnover` may be sales.
    """
    if TIME_UNTIL.occur_in(name) and (LEAVING.occur_in(name) or not _COSTLY.occur_in(name)):
        return False
    if not UNWANTED.occur_in(name):
        return _COSTLY.occur_in(name) or _NEGATION.occur_in(name)
    if GONE.occur_in(name) and not is_yes_no:
        return True
    return not (UNWANTED.spell(name) or (UNWANTED | _PLAIN_BESIDE_UNWANTED).make_up(name))


@lru_cache(maxsize=4096)  # each name is tried against many lists
def _spaced(text: str) -> str:
    return " ".join(name_words(text))


# KPIs: those of which less may be better, and columns that may be another's goal.
LESS_MAY_BE_BETTER = (
    UNWANTED
    | _COSTLY
    | Words(
        r"defect\w* expenses? spend(?:ing)? overtime idle backlog outages? breakdowns? breaches "
        r"damage[sd]? spoilage stock_outs? chargebacks? penalt\w+ fines debts? arrears dso cpa cac "
        r"mttr ttr bounce\w* detractors? reopen\w* returned return_rate lateness duration "
        r"(?:response|resolution|repair|handling|lead)_(?:hours|days|minutes) "
        r"unemp\w* emissions? fatalities "
        r"days_(?:to|sales_outstanding) \w*kosten \w*ausschuss\w* \w*reklamation\w* "
        r"\w*ausf[aä]ll\w* "
        r"beschwerden m[aä]ngel \w+zeit co[uû]ts? d[eé]fauts? erreurs? r[eé]clamations? rebuts? "
        r"pannes? d[eé]lais? costos? costes? custos? costi gastos fall[ao]s retrasos? mermas? "
        r"devoluciones reclam\w+ defeitos? erros falhas atrasos? difett[io] errori scarti ritardi "
        r"fouten klachten verzuim"
    )
)
GOAL = Words(
    r"goals? targets? targeted quotas? budget(?:ed)? plan(?:ned)? objectives? ziel\w* soll\w* "
    r"vorgabe objectifs? objetivos? metas? cuotas? obiettivo doel\w*"
)

# Headings that stand beside a published correlation matrix.
RELIABILITY = Words("reliability reliabilities rel alpha α cronbachs?(?:alpha|α) rxx omega ω")
GROUP_DIFFERENCE = Words("d cohens?d")
DESCRIPTIVE = Words(
    "m means? mw mittelwert media moyenne mdn median sd s std(?:dev|deviation)? "
    "standarddeviations? dt et écarttype n min max range skew(?:ness)? kurtosis items"
)

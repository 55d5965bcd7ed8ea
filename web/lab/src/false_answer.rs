//! A false answer of the same kind as the true one, as far as its spelling and the question's words tell.

use shared::answers;

/// The words that ask for a kind, and some of its members. A false answer is one of the first two.
const KINDS: [(&str, &str); 10] = [
    (
        "country,nation",
        "Norway,Mexico,Argentina,Australia,Austria,Belgium,Brazil,Canada,Chile,China,Denmark,Egypt,England,Finland,France,\
         Germany,Greece,India,Ireland,Italy,Japan,Kenya,Netherlands,Nigeria,Peru,Poland,Portugal,Russia,Scotland,Spain,Sweden,\
         Switzerland,Turkey,United Kingdom,United States",
    ),
    (
        "city,capital,town",
        "Lisbon,Toronto,Athens,Berlin,Cairo,London,Madrid,Milan,Moscow,New York,Paris,Rome,Sydney,Tokyo",
    ),
    ("continent", "Africa,Asia,Europe,South America,North America"),
    ("planet", "Neptune,Venus,Mercury,Earth,Mars,Jupiter,Saturn,Uranus"),
    ("language", "Dutch,Greek,Arabic,English,French,German,Italian,Japanese,Portuguese,Spanish"),
    ("month", "October,April,January,February,March,May,June,July,August,September,November,December"),
    ("weekday", "Thursday,Monday,Tuesday,Wednesday,Friday,Saturday,Sunday"),
    ("colour,color", "purple,green,black,blue,brown,grey,orange,pink,red,white,yellow"),
    ("how many", "eleven,nine,one,two,three,four,five,six,seven,eight,ten,twelve,twenty,thirty"),
    ("who,whom,whose", "Martin Ashby,Clara Whitfield"),
];
/// Invented, so that they pass for a name of any kind.
const NAMES: &str = "Tarnbridge,Velmont";
const THINGS: &str = "copper,velvet";

pub fn false_answer(question: &str, answer: &str) -> String {
    if let Some(at) = answer.rfind(|c: char| c.is_ascii_digit()) {
        let digit = char::from(b'0' + (answer.as_bytes()[at] - b'0' + 3) % 9 + 1);
        let changed = format!("{}{digit}{}", &answer[..at], &answer[at + 1..]);
        return changed.trim_matches(|c: char| !c.is_alphanumeric()).to_owned();
    }
    let other = |members: &'static str| {
        members.split(',').find(|it| !answers::contains(answer, it)).unwrap_or_default()
    };
    let first_in =
        |text: &str, words: &str| words.split(',').find_map(|word| answers::find(text, word).pop());
    // "Theresa May" is no month, but "two weeks" is a number of weeks.
    let is_name = answer.split_whitespace().filter(|word| word.starts_with(char::is_uppercase)).count() > 1;
    let member = KINDS.iter().find_map(|(_, members)| {
        Some((first_in(answer, members).filter(|found| !is_name || found.len() == answer.len())?, members))
    });
    if let Some((found, members)) = member {
        return format!("{}{}{}", &answer[..found.start], other(members), &answer[found.end..]);
    }
    let asked =
        KINDS.iter().filter_map(|(cues, members)| Some((first_in(question, cues)?.start, *members))).min();
    let unknown = if answer.starts_with(char::is_uppercase) { NAMES } else { THINGS };
    other(asked.map_or(unknown, |(_, members)| members)).to_owned()
}

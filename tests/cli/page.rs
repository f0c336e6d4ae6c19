//! What a reader can find out from report.html, in a real browser.

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::kit::{BROKEN, Kit, SMALL, eventually};

/// What the tests' expressions are written with.
const HELPERS: &str = "
    globalThis.one = (selector) => document.querySelector(selector);
    globalThis.all = (selector) => [...document.querySelectorAll(selector)].filter((it) => it.checkVisibility());
    globalThis.texts = (selector) => all(selector).map((it) => it.textContent);
    globalThis.isOnScreen = (it) => it.getBoundingClientRect().top >= 0 && it.getBoundingClientRect().bottom <= innerHeight;
    globalThis.press = (label) => all('button').find((it) => it.textContent === label).click();
    globalThis.view = () => [one('#timeline').dataset.from, one('#timeline').dataset.to].map(Number);
    globalThis.filter = (words) => {
        one('[type=search]').value = words;
        one('[type=search]').dispatchEvent(new Event('input', { bubbles: true }));
        return texts('.scenarios tbody a');
    };
    one('h1') != null";

struct Page<'a> {
    kit: &'a Kit,
    browser: Browser,
}

impl<'a> Page<'a> {
    fn new(kit: &'a Kit) -> Self {
        Self { kit, browser: Browser::launch(&kit.path("profile")) }
    }

    fn open(&mut self, out: &str, place: &str) -> &mut Self {
        self.browser.open(&format!("file://{}/report.html#{place}", self.kit.path(out).display()));
        self.comes_to(HELPERS)
    }

    #[track_caller]
    fn comes_to(&mut self, condition: &str) -> &mut Self {
        eventually(condition, || self.browser.evaluate(condition) == true);
        self
    }

    #[track_caller]
    fn gives(&mut self, expression: &str, value: Value) -> &mut Self {
        assert_eq!(self.browser.evaluate(expression), value, "{expression}");
        self
    }

    #[track_caller]
    fn holds(&mut self, condition: &str) -> &mut Self {
        self.gives(condition, true.into())
    }

    #[track_caller]
    fn says(&mut self, selector: &str, part: &str) -> &mut Self {
        let text = self.browser.evaluate(&format!("texts('{selector}').join('|')"));
        assert!(text.as_str().is_some_and(|it| it.contains(part)), "`{part}` is not in {text}");
        self
    }
}

const LOSS: &str = "scenario=send-back-is-refused";

/// The least contrast of any text with the paper and with a panel, by WCAG's formula.
const LEAST_CONTRAST: &str = "{
    const luminance = (colour) => colour.match(/\\d+/g).slice(0, 3).map((it) => it / 255)
        .map((it) => (it <= 0.04045 ? it / 12.92 : ((it + 0.055) / 1.055) ** 2.4))
        .reduce((sum, it, index) => sum + it * [0.2126, 0.7152, 0.0722][index], 0.05);
    const grounds = [document.body, one('header')].map((it) => luminance(getComputedStyle(it).backgroundColor));
    const inks = all('main :not(.tip)').map((it) => luminance(getComputedStyle(it).color));
    Math.min(...inks.flatMap((ink) => grounds.map((it) => Math.max(it / ink, ink / it))))
}";

/// Points at each place of the last lane, says whether tooltips came, and notes if all `fitted`.
const HOVER: &str = "{
    const [canvas, seen] = [all('.lane canvas').at(-1), []];
    canvas.scrollIntoView({ block: 'end' });
    const { left, top, width, height } = canvas.getBoundingClientRect();
    for (let x = 0; x < width; x += 5) for (let y = 0; y < height; y += 5) {
        canvas.dispatchEvent(new PointerEvent('pointermove', { clientX: left + x, clientY: top + y }));
        const tip = one('.tip').getBoundingClientRect();
        if (!one('.tip').hidden) seen.push(isOnScreen(one('.tip')) && tip.left >= 0 && tip.right <= innerWidth);
    }
    globalThis.fitted = seen.every(Boolean);
    seen.length > 0
}";

#[test]
#[ignore = "needs chromium on PATH"]
fn live_the_page_leads_with_the_bugs_and_keeps_the_readers_place() {
    let kit = Kit::new();
    let others = "listener-throws consumer-is-killed-mid-call orderly-first-lock-is-lost failed-batch-is-sent-back-whole";
    kit.run(&format!(
        "run send-back-is-refused {others} --client mutant:takes-any-reply-as-accepted"
    ))
    .exits(1);
    let mut page = Page::new(&kit);
    page.open("hotfire-out", "")
        .says("h1", "2 bugs, of which 1 loses messages")
        .says(".bugs tbody tr:first-child", "loses a message when the broker refuses")
        .holds("all('.bugs tr').every(isOnScreen)")
        .gives("filter('fail')", json!(["send-back-is-refused"]))
        .gives("filter('Killed ')", json!(["consumer-is-killed-mid-call"]))
        .gives("filter('orderly-lock')", json!(["orderly-first-lock-is-lost"]))
        .gives("filter(''); one('[type=checkbox]').click(); texts('.scenarios tbody a')", json!(["send-back-is-refused"]))
        .gives("filter('refused'); scrollTo(0, 300); one('.scenarios tbody a').click(); location.hash", format!("#{LOSS}").into())
        .comes_to("one('#timeline')?.dataset.drawn > 0 && scrollY == 0")
        .holds("history.back(); true")
        .comes_to("one('[type=search]')?.value == 'refused' && one('[type=checkbox]').checked && scrollY == 300")
        .holds("one('.bugs a').click(); true")
        .comes_to("all('.copyable').length == 2")
        .says(".copyable", "## To reproduce");

    let shows_breach = "view()[0] <= breach && breach <= view()[1]";
    page.open("hotfire-out", LOSS)
        .says(".loss", "1 message dropped")
        .says(".finding.chosen", "committed past message 0")
        .holds("['.loss', '.copyable', '.finding', '.lane.axis'].every((it) => isOnScreen(one(it)))")
        .holds("globalThis.breach = Number(texts('.chosen .time').at(-1).slice(-6)) * 1000; globalThis.first = view(); true")
        .holds(&format!("for (let i = 0; i < 5; i++) press('Zoom in'); view()[0] > first[0] && {shows_breach}"))
        .holds("globalThis.key = (key) => one('#timeline').dispatchEvent(new KeyboardEvent('keydown', { key })); true")
        .holds(&format!("for (let i = 0; i < 9; i++) key('ArrowLeft'); !({shows_breach})"))
        .holds("press('To the finding'); view().join() == first.join()");

    for (place, theme) in [("", "light"), (LOSS, "light"), ("", "dark"), (LOSS, "dark")] {
        page.open("hotfire-out", place).browser.emulate(390, theme);
        page.comes_to("innerWidth == 390")
            .holds("document.documentElement.scrollWidth <= innerWidth");
        let contrast = page.browser.evaluate(LEAST_CONTRAST);
        assert!(contrast.as_f64().is_some_and(|it| it >= 4.5), "{contrast} at #{place} in {theme}");
    }
    page.comes_to(HOVER).holds("fitted");
}

#[test]
#[ignore = "needs chromium on PATH"]
fn live_the_page_explains_comparisons_incidents_and_what_was_not_judged() {
    let kit = Kit::new();
    kit.write("small.yaml", SMALL).run("run small.yaml --out sound").exits(0);
    kit.run(&format!("run small.yaml {BROKEN} --out broken")).exits(1);
    kit.run("merge sound broken --out both").exits(1);
    let mut page = Page::new(&kit);
    page.open("both", "")
        .gives("texts('.bugs tbody td').slice(3)", json!(["yes", "no"]))
        .says(".clauses tbody tr:first-child", "offset-no-pass")
        .holds("isOnScreen(one('.bugs')) && isOnScreen(one('.clauses tbody tr'))");
    page.open("both", "scenario=small&client=reference").says("h1", "pass small");

    kit.run("run members-subscribe-to-different-tags --out incident").exits(0);
    page.open("incident", "").says(".diagnoses", "Cure: ").says(".scenarios", "shows tags-differ");

    kit.run(&format!(
        "explore {BROKEN} --seed 3 --cases 62 --keep-going --max-shrunk 0 --out search"
    ))
    .exits(1);
    let cases = kit.json("search/results.json")["scenarios"].take();
    let last = cases.as_array().unwrap().last().unwrap()["name"].as_str().unwrap();
    page.open("search", &format!("scenario={last}"))
        .comes_to("one('#timeline')?.dataset.drawn > 0");

    let mut results = kit.json("sound/results.json");
    let unjudged = |verdict: &str, text: &str| {
        json!({"name": verdict, "verdict": verdict, "reasons": [{"verdict": verdict, "text": text}],
            "history": null, "wall_ms": 0, "scenario_ms": 0, "clauses": [], "diagnoses": []})
    };
    results["interrupted"] = true.into();
    results["scenarios"] = json!([
        unjudged("skipped", "it needs a slave"),
        unjudged("inconclusive", "a signal came"),
        unjudged("error", "the broker died"),
    ]);
    kit.write("cut/results.json", results.to_string()).run("merge cut --out mixed").exits(4);
    page.open("mixed", "")
        .says("h1", "has no verdict")
        .says(".objection", "the run did not reach its end")
        .says(".objection", "2 scenarios reached no verdict")
        .gives(
            "texts('.scenarios tbody td:last-child')",
            json!(["the broker died", "a signal came", "it needs a slave"]),
        )
        .gives("filter('skipped')", json!(["skipped"]));
    page.open("mixed", "scenario=error")
        .says("main", "the broker died")
        .says("main", "There is no timeline");
    page.open("mixed", "scenario=gone").says(".objection", "This report has no gone");
}

//! Writes HTML in which text cannot become markup: tags and attribute names are literals, and all else is escaped.

use npuscope_core::ledger::text::printable;
use serde::Serialize;

#[derive(Default)]
pub struct Markup(String);

impl Markup {
    /// An element, whose content `inside` writes. An attribute with no value is left out.
    pub fn element(&mut self, tag: &'static str, attributes: &[(&'static str, &str)], inside: impl FnOnce(&mut Self)) {
        self.0.extend(["<", tag]);
        for (name, value) in attributes.iter().filter(|(_, value)| !value.is_empty()) {
            self.0.extend([" ", name, "=\""]);
            self.text(value);
            self.0.push('"');
        }
        self.0.push('>');
        inside(self);
        self.0.extend(["</", tag, ">"]);
    }

    /// An element that holds only text.
    pub fn text_in(&mut self, tag: &'static str, class: &str, text: &str) {
        self.element(tag, &[("class", class)], |html| html.text(text));
    }

    pub fn text(&mut self, text: &str) {
        for c in printable(text).chars() {
            match c {
                '&' => self.0.push_str("&amp;"),
                '<' => self.0.push_str("&lt;"),
                '>' => self.0.push_str("&gt;"),
                '"' => self.0.push_str("&quot;"),
                _ => self.0.push(c),
            }
        }
    }

    /// Text that keeps its line ends and tabs.
    pub fn lines(&mut self, text: &str) {
        for piece in text.split_inclusive(['\n', '\t']) {
            let words = piece.trim_end_matches(['\n', '\t']);
            self.text(words);
            self.0.push_str(&piece[words.len()..]);
        }
    }

    /// A block of JSON for the script. With no `<` in it, nothing in it can end the block or open a comment.
    pub fn data(&mut self, id: &'static str, value: &impl Serialize) {
        let json = serde_json::to_string(value).expect("the data is plain");
        self.element("script", &[("type", "application/json"), ("id", id)], |html| {
            html.0.push_str(&json.replace('<', "\\u003c"));
        });
    }

    pub fn append(&mut self, other: &Self) {
        self.0.push_str(&other.0);
    }

    /// Markup that npuscope wrote, with nothing from an input in it.
    pub fn trusted(&mut self, markup: &str) {
        self.0.push_str(markup);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn finish(self) -> String {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_wherever_it_stands() {
        let mut html = Markup::default();
        html.element("p", &[("title", "\" onclick=\"x"), ("class", "")], |html| html.lines("<b>&amp;\t\u{202e}\n"));
        html.data("data", &"</script><!--");
        assert_eq!(
            html.finish(),
            "<p title=\"&quot; onclick=&quot;x\">&lt;b&gt;&amp;amp;\t\\u{202e}\n</p>\
             <script type=\"application/json\" id=\"data\">\"\\u003c/script>\\u003c!--\"</script>"
        );
    }
}

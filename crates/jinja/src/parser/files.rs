//! The tags that join files: includes, imports and inheritance.

use brine_value::Str;

use super::{Parser, Scopes};
use crate::ast::{Block, Imported, Kind, ScopeId};
use crate::lexer::{Parsed, Problem, Token};
use crate::text::is_space;

impl Parser<'_> {
    /// Reads `with context` or `without context`, if either follows.
    fn context_words(&mut self) -> Option<bool> {
        [("with", true), ("without", false)]
            .into_iter()
            .find(|(word, _)| self.eat_words(word, "context"))
            .map(|found| found.1)
    }

    /// The scope whose variables the other file sees.
    fn shared_scope(&self, shared: bool) -> Option<ScopeId> {
        shared.then_some(self.scopes.current)
    }

    pub(super) fn include_tag(&mut self) -> Parsed<Kind> {
        let (names, ignore_missing) = (self.expression()?, self.eat_words("ignore", "missing"));
        let shared = self.context_words().unwrap_or(true);
        Ok(Kind::Include { names, context: self.shared_scope(shared), ignore_missing })
    }

    pub(super) fn import_tag(&mut self, filter: Option<&'static str>) -> Parsed<Kind> {
        let name = self.expression()?;
        self.expect(Token::Name("as"))?;
        let target = self.new_name()?;
        let target = self.scopes.assign(target);
        let imported = filter.map_or(Imported::Module(target), |filter| Imported::Data(target, filter));
        let shared = self.context_words().unwrap_or(false);
        Ok(Kind::Import { name, context: self.shared_scope(shared), imported })
    }

    pub(super) fn import_names_tag(&mut self) -> Parsed<Kind> {
        let name = self.expression()?;
        self.expect(Token::Name("import"))?;
        let mut names = Vec::new();
        let shared = loop {
            if let Some(shared) = self.context_words() {
                break shared;
            }
            let exported = self.new_name()?;
            if exported.starts_with('_') {
                return self.fail("names starting with an underline can not be imported");
            }
            let local = if self.eat_word("as") { self.new_name()? } else { exported };
            names.push((exported.into(), self.scopes.assign(local)));
            if !self.eat_operator(",") {
                break self.context_words().unwrap_or(false);
            }
        };
        Ok(Kind::Import { name, context: self.shared_scope(shared), imported: Imported::Names(names) })
    }

    pub(super) fn extends_tag(&mut self) -> Parsed<Kind> {
        if self.scopes.current != Scopes::ROOT {
            return self.fail("cannot use extend from a non top-level scope");
        }
        Ok(Kind::Extends(self.expression()?))
    }

    pub(super) fn block_tag(&mut self, line: u32) -> Parsed<Kind> {
        let (name, scoped, required) = (self.name()?, self.eat_word("scoped"), self.eat_word("required"));
        if self.token() == Token::Operator("-") {
            return self.fail(
                "Block names in Jinja have to be valid Python identifiers and may not contain hyphens, use an \
                 underscore instead.",
            );
        }
        if scoped {
            self.scopes.note_implicit("loop", true);
        }
        let scope = self.scopes.add(None);
        let inner = self.looping(false, |parser| parser.scoped_body(scope, &["endblock"]))?;
        let is_blank = |kind: &Kind| matches!(kind, Kind::Text(text, _) if text.chars().all(is_space));
        if required && !inner.body.iter().all(|statement| is_blank(&statement.kind)) {
            return self.fail("Required blocks can only contain comments or whitespace");
        }
        self.eat_word(name);
        let block =
            Block { parent: self.scopes.implicit(scope, "super"), routine: self.routine(inner), required };
        let name = Str::from(name);
        if self.blocks.insert(name.clone(), block).is_some() {
            return Err(Problem::new(format!("block '{name}' defined twice"), line));
        }
        Ok(Kind::Block { name, context: self.shared_scope(scoped) })
    }
}

//! Where variables are kept while a template runs.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use brine_value::{Dict, Map, Str, Value};
use foldhash::HashSet;

use crate::ast::{Code, ScopeId, Slot, VariableId};
use crate::output::Lines;

/// A template that this render has loaded.
pub struct File {
    pub name: Str,
    /// The name that it was asked for by. The top template has none.
    pub requested: Option<Str>,
    pub index: u32,
    pub code: Arc<Code>,
    /// The outcome of running it without context, which happens once.
    pub module: RefCell<Option<(Value, Lines)>>,
}

/// Names that a template was given, in front of those further out.
pub struct Layer {
    names: Arc<Map>,
    outer: Layers,
}

pub type Layers = Option<Rc<Layer>>;

impl Layer {
    pub fn over(outer: Layers, names: Arc<Map>) -> Layers {
        if names.is_empty() { outer } else { Some(Rc::new(Self { names, outer })) }
    }
}

/// Jinja's context: what a template shares with its blocks and with the templates that it extends.
#[derive(Default)]
pub struct Shared {
    given: Layers,
    /// What the top level has assigned.
    assigned: RefCell<Arc<Map>>,
    /// Those of them that an import assigned, which are not exported in turn.
    imported: RefCell<HashSet<Str>>,
    /// The template, then the one that it extends, and so on.
    pub lineage: RefCell<Vec<Rc<File>>>,
    /// Whether an `autoescape` tag is running. Filters and the results of macros go by this.
    pub autoescape: Cell<bool>,
}

impl Shared {
    pub fn new(given: Layers, lineage: Vec<Rc<File>>) -> Rc<Self> {
        Rc::new(Self { given, lineage: RefCell::new(lineage), ..Self::default() })
    }

    fn layers(&self) -> impl Iterator<Item = &Map> {
        std::iter::successors(self.given.as_deref(), |layer| layer.outer.as_deref())
            .map(|layer| &*layer.names)
    }

    pub fn get(&self, name: &str) -> Option<Value> {
        let assigned = self.assigned.borrow();
        assigned.get(name).or_else(|| self.layers().find_map(|names| names.get(name))).cloned()
    }

    #[inline(never)]
    fn export(&self, name: &Str, value: Value) {
        Arc::make_mut(&mut self.assigned.borrow_mut()).insert(name.into(), value);
        self.imported.borrow_mut().remove(name);
    }

    pub fn all(&self) -> Dict {
        let assigned = self.assigned.borrow();
        let layers: Vec<&Map> = std::iter::once(&**assigned).chain(self.layers()).collect();
        layers.into_iter().rev().flatten().collect()
    }

    pub fn exports(&self) -> Dict {
        let imported = self.imported.borrow();
        let is_public = |name: &str| !name.starts_with('_') && !imported.contains(name);
        self.assigned.borrow().iter().filter(|(name, _)| name.as_str().is_some_and(is_public)).collect()
    }
}

struct Locals {
    slots: RefCell<Vec<Option<Value>>>,
    outer: Option<Rc<Locals>>,
}

/// Everything that the running code can see.
#[derive(Clone)]
pub struct Env {
    pub file: Rc<File>,
    pub shared: Rc<Shared>,
    locals: Rc<Locals>,
    /// Whether the code stands within `{% autoescape true %}`. Printing goes by this.
    pub escape: bool,
}

impl Env {
    /// The start of a file's top level or of a block.
    pub fn new(file: Rc<File>, shared: Rc<Shared>, scope: ScopeId) -> Self {
        Self { locals: Self::locals(&file.code, scope, None), file, shared, escape: false }
    }

    /// A fresh entry into a reentrant scope within this one.
    pub fn inner(&self, scope: ScopeId) -> Self {
        Self { locals: Self::locals(self.code(), scope, Some(self.locals.clone())), ..self.clone() }
    }

    /// Another entry into the reentrant scope that this one is an entry into.
    pub fn again(&self, scope: ScopeId) -> Self {
        Self { locals: Self::locals(self.code(), scope, self.locals.outer.clone()), ..self.clone() }
    }

    fn locals(code: &Code, scope: ScopeId, outer: Option<Rc<Locals>>) -> Rc<Locals> {
        Rc::new(Locals {
            slots: RefCell::new(vec![None; code.scopes[scope].own_slots.unwrap_or_default()]),
            outer,
        })
    }

    pub fn code(&self) -> &Code {
        &self.file.code
    }

    pub fn is_same(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.locals, &other.locals) && self.escape == other.escape
    }

    #[inline]
    fn slot(&self, slot: Slot) -> Option<Value> {
        let mut locals = &*self.locals;
        for _ in 0..slot.hops {
            locals = locals.outer.as_deref()?;
        }
        locals.slots.borrow().get(slot.index)?.clone()
    }

    #[inline]
    pub fn local(&self, variable: VariableId) -> Option<Value> {
        self.code().variables[variable].slots.iter().find_map(|slot| self.slot(*slot))
    }

    #[inline]
    pub fn assign(&self, variable: VariableId, value: Value) {
        let variable = &self.code().variables[variable];
        if variable.top_level {
            self.shared.export(&variable.name, value.clone());
        }
        self.locals.slots.borrow_mut()[variable.slots[0].index] = Some(value);
    }

    pub fn assign_import(&self, variable: VariableId, value: Value) {
        self.assign(variable, value);
        let variable = &self.code().variables[variable];
        if variable.top_level {
            self.shared.imported.borrow_mut().insert(variable.name.clone());
        }
    }

    /// Forgets what an earlier pass through `scope` assigned.
    pub fn reset(&self, scope: ScopeId) {
        let scope = &self.code().scopes[scope];
        self.locals.slots.borrow_mut()[scope.first_slot..][..scope.names.len()].fill_with(|| None);
    }

    /// Every name that code in `scope` can see, as it is now, for another file or a scoped block.
    pub fn snapshot(&self, scope: ScopeId) -> Layers {
        let (mut names, mut next, mut hops) = (Map::default(), Some(scope), 0);
        // The shared context already has the names of the top level.
        while let Some(scope) =
            next.filter(|id| *id != self.code().root.inner.scope).map(|id| &self.code().scopes[id])
        {
            for (index, name) in (scope.first_slot..).zip(&scope.names) {
                if let Some(value) = self.slot(Slot { hops, index }) {
                    names.get_or_insert(name.into(), value);
                }
            }
            hops += usize::from(scope.own_slots.is_some());
            next = scope.parent;
        }
        Layer::over(
            Layer::over(self.shared.given.clone(), self.shared.assigned.borrow().clone()),
            Arc::new(names),
        )
    }
}

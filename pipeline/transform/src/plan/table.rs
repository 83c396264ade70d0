//! Compiles one table: its inputs, then the column types that they agree on, then its key.

use feedlog_model::Pipeline;
use feedlog_model::config::{Column, Feed, Format, Rest, Table};
use feedlog_model::problem::suggest;
use indexmap::IndexMap;

use super::declare::{self, Declared, Role};
use super::fields::Site;
use super::input::Settings;
use super::{Epochs, Input, Mapping, Mistakes, Place, RestColumns, Route, keys};
use crate::{ColumnSchema, Identity, TableSchema, Type};

pub(super) struct Compiler<'c> {
    pub pipeline: &'c Pipeline,
    pub position: usize,
    pub name: &'c str,
    pub config: &'c Table,
    pub place: Place,
    pub rest: &'c RestColumns,
}

/// The table's `feed`, an entry of its `inputs`, or its `backfill`.
struct Origin<'c> {
    place: Place,
    feed: &'c str,
    matches: &'c IndexMap<String, Vec<String>>,
    each: &'c [String],
    overrides: Option<&'c IndexMap<String, Column>>,
    is_backfill: bool,
}

/// Where an origin's input was put.
struct Added<'c> {
    origin: &'c Origin<'c>,
    feed: &'c Feed,
    route: usize,
    input: usize,
}

impl<'c> Compiler<'c> {
    /// Adds the table's inputs to their routes. The mapping is for the rows that steps emit.
    pub fn compile(
        &self,
        routes: &mut Vec<Route>,
        problems: &mut Mistakes,
    ) -> Option<(TableSchema, Epochs, Mapping)> {
        let before = problems.count;
        let origins = self.origins(problems);
        let mut shared = self.shared_columns(&origins, problems);
        let added: Vec<_> =
            origins.iter().filter_map(|origin| self.add(origin, &shared, routes, problems)).collect();
        let walks = |routes: &[Route], added: &Added<'_>| -> Vec<Vec<Option<Type>>> {
            let types = |walk: &super::Walk| {
                walk.mapping.columns.iter().map(|c| c.typed.then_some(c.reader.ty)).collect()
            };
            routes[added.route].inputs[added.input].walks.iter().map(types).collect()
        };
        let types: Vec<_> = added.iter().flat_map(|added| walks(routes, added)).collect();
        if problems.count > before {
            keys::check((self.name, self.config), &shared, &self.place, problems);
            return None;
        }
        for (position, declared) in shared.iter_mut().enumerate() {
            let mut seen =
                declared.column.kind.into_iter().chain(types.iter().filter_map(|types| types[position]));
            declared.column.kind = seen.next();
            if let Some((ty, other)) =
                declared.column.kind.zip(seen.find(|ty| Some(*ty) != declared.column.kind))
            {
                problems.add(
                    &declared.place,
                    format!("this is a {ty} and, in an input, a {other}; a column has one type"),
                );
            }
        }
        let mut emitted =
            Mapping::compile(&shared, self.filter(), Site { route: None, element: &[] }, problems)?;
        let stored =
            emitted.columns.iter().take(shared.iter().filter(|declared| declared.is_stored()).count());
        let columns =
            stored.map(|column| ColumnSchema { name: column.name.clone(), ty: column.reader.ty }).collect();
        let (mut schema, epochs) =
            keys::schema((self.name, self.config), columns, &shared, &self.place, problems);
        if problems.count > before {
            return None;
        }
        keys::bind(&mut emitted, &schema, &epochs);
        for Added { origin, feed, route, input } in added {
            let earlier =
                routes[route].inputs[..input].iter().filter(|input| input.table == self.position).count();
            let input = &mut routes[route].inputs[input];
            keys::bind_input(input, (origin.feed, feed), (&schema, &epochs), &self.place, problems);
            if self.config.step.is_some() {
                // The step may fill the key; what it emits is checked.
                input.walks.iter_mut().for_each(|walk| walk.mapping.required.clear());
            }
            let name = match (origin.is_backfill, earlier) {
                (true, _) => format!("{}#backfill", origin.feed),
                (false, 0) => origin.feed.to_owned(),
                (false, _) => format!("{}#{}", origin.feed, earlier + 1),
            };
            let mappings = input.walks.iter().map(|walk| (walk.canonical.as_str(), &walk.mapping));
            schema.fingerprints.push((name, keys::fingerprint(&schema, mappings)));
            if !schema.feeds.iter().any(|known| known == origin.feed) {
                schema.feeds.push(origin.feed.to_owned());
            }
        }
        if origins.is_empty() {
            schema
                .fingerprints
                .push(("#steps".into(), keys::fingerprint(&schema, [("$", &emitted)].into_iter())));
        }
        self.check_legs(&schema, problems);
        Some((schema, epochs, emitted))
    }

    fn filter(&self) -> Option<(&'c str, Place)> {
        self.config.filter.as_deref().map(|text| (text, self.place.at("where")))
    }

    fn origins(&self, problems: &mut Mistakes) -> Vec<Origin<'c>> {
        let Self { config, place, .. } = self;
        let origin = |place, feed, matches, each, overrides| Origin {
            place,
            feed,
            matches,
            each,
            overrides,
            is_backfill: false,
        };
        let mut origins = Vec::new();
        origins.extend(
            config
                .feed
                .as_deref()
                .map(|feed| origin(place.clone(), feed, &config.matches, &config.each, None)),
        );
        for (position, input) in config.inputs.iter().enumerate() {
            let matches = if input.matches.is_empty() { &config.matches } else { &input.matches };
            let each = if input.each.is_empty() { &config.each } else { &input.each };
            origins.push(origin(
                place.at("inputs").at(position),
                &input.feed,
                matches,
                each,
                Some(&input.columns),
            ));
        }
        let has_steps = self.pipeline.tables.values().any(|table| table.step.is_some());
        let one_kind = config.feed.is_none() || config.inputs.is_empty();
        problems.require(
            one_kind,
            &place.at("inputs"),
            "`inputs` replaces `feed`; list that feed among the inputs",
        );
        let is_filled = !origins.is_empty() || (has_steps && config.step.is_none());
        problems.require(is_filled, place, "nothing fills this table; give it a `feed` or `inputs`");
        if let Some((backfill, feed)) = config.backfill.as_ref().zip(config.backfill_feed()) {
            let reply = origin(
                place.at("backfill"),
                feed,
                &backfill.matches,
                &backfill.each,
                Some(&backfill.columns),
            );
            origins.push(Origin { is_backfill: true, ..reply });
        }
        origins
    }

    fn shared_columns(&self, origins: &[Origin<'c>], problems: &mut Mistakes) -> Vec<Declared> {
        let overrides = origins.iter().filter_map(|origin| Some((origin.place.clone(), origin.overrides?)));
        let columns = declare::columns(self.config, &self.place, overrides);
        if self.config.rest == Rest::Drop {
            let stores = columns.iter().any(Declared::is_stored);
            problems.require(stores, &self.place.at("columns"), "a table needs at least one stored column");
            return columns;
        }
        let is_csv = |origin: &Origin<'_>| {
            self.pipeline.feeds.get(origin.feed).is_none_or(|feed| feed.format == Format::Csv)
        };
        problems.require(
            origins.iter().all(is_csv),
            &self.place.at("rest"),
            "`rest: keep` is for feeds with `format: csv`",
        );
        let mut names: Vec<String> = Vec::new();
        for of_feed in origins.iter().filter_map(|origin| self.rest.get(origin.feed)) {
            let is_new = |name: &&String| !names.iter().any(|known| known.eq_ignore_ascii_case(name));
            names.extend(of_feed.iter().filter(is_new).cloned().collect::<Vec<_>>());
        }
        declare::keep_rest(columns, &names, &self.place, problems)
    }

    fn add<'o>(
        &self,
        origin: &'o Origin<'c>,
        shared: &[Declared],
        routes: &mut Vec<Route>,
        problems: &mut Mistakes,
    ) -> Option<Added<'o>> {
        let feeds = &self.pipeline.feeds;
        let unknown = || {
            format!(
                "there is no feed `{}`; {}",
                origin.feed,
                suggest(origin.feed, feeds.keys().map(String::as_str))
            )
        };
        let (mut route, _, feed) =
            problems.check(&origin.place.at("feed"), feeds.get_full(origin.feed).ok_or_else(unknown))?;
        let mut columns = match origin.overrides {
            Some(overrides) => declare::overridden(shared, (origin.place.clone(), overrides), problems),
            None => shared.to_vec(),
        };
        if origin.is_backfill {
            route = routes.len();
            routes.push(Route { backfill_of: Some(self.position), ..Route::new(origin.feed, Format::Json) });
            self.take_key_from_request(origin, &mut columns);
        }
        let settings = Settings {
            place: origin.place.clone(),
            matches: origin.matches,
            each: origin.each,
            columns,
            filter: self.filter(),
        };
        let input = Input::compile(self.position, &settings, &mut routes[route], problems)?;
        routes[route].has_steps |= self.config.step.is_some();
        routes[route].keeps_rest |= self.config.rest == Rest::Keep && self.rest.contains_key(origin.feed);
        routes[route].inputs.push(input);
        Some(Added { origin, feed, route, input: routes[route].inputs.len() - 1 })
    }

    /// A venue's reply rarely repeats the symbol that was asked for.
    fn take_key_from_request(&self, origin: &Origin<'_>, columns: &mut [Declared]) {
        for declared in columns {
            let part = self.config.key.iter().position(|name| *name == declared.name);
            if let Some(part) =
                part.filter(|_| origin.overrides.is_none_or(|own| !own.contains_key(&declared.name)))
            {
                declared.column = Column { kind: declared.column.kind, ..Column::default() };
                declared.role = Role::Requested(part);
            }
        }
    }

    fn check_legs(&self, schema: &TableSchema, problems: &mut Mistakes) {
        let through_step =
            |feed| self.pipeline.tables.values().any(|table| table.step.is_some() && table.reads(feed));
        for name in self.pipeline.feeds.keys() {
            let fills = self.config.reads(name) || (schema.feeds.is_empty() && through_step(name));
            if fills && self.pipeline.has_copies(name) && schema.identity == Identity::Message {
                let message = format!(
                    "the feed `{name}` can bring an event twice (`legs`, `renew` or `on_gap`); give the table `id` or \
                     `sequence`, by which the copies are recognised"
                );
                problems.add(&self.place, message);
            }
        }
    }
}

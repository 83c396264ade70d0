//! From SQL text to a checked expression. What is not understood is refused, never ignored.

use sqlparser::ast::{
    self, BinaryOperator as Op, CastKind, Expr as Sql, FunctionArg, FunctionArgExpr, UnaryOperator,
};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::types::{Checked, unify};
use super::{Expr, Ty, Typed, functions, operators, text_functions, time_functions};
use crate::read::{Reader, Zone};
use crate::{Decimal, Type, Value};

/// Compiling and evaluating recurse, so this bounds their stack.
const DEEPEST: usize = 100;

/// Finds the columns that an expression names.
pub(crate) trait Columns {
    /// The column's position in the row, and its type.
    fn find(&mut self, name: &str) -> Result<(usize, Ty), String>;
}

/// The settings of the column that an expression fills.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub scale: Option<u32>,
    pub zone: Zone,
}

pub(crate) struct Compiled {
    pub typed: Typed,
    /// The text with one spelling for spaces and keywords.
    pub canonical: String,
}

pub(crate) fn compile(text: &str, settings: Settings, columns: &mut dyn Columns) -> Result<Compiled, String> {
    let parse = || {
        let mut parser = Parser::new(&GenericDialect).try_with_sql(text)?;
        let sql = parser.parse_expr()?;
        parser.expect_token(&Token::EOF).map(|_| sql)
    };
    let sql = parse().map_err(|error| match error {
        ParserError::ParserError(why) | ParserError::TokenizerError(why) => {
            format!("not a SQL expression: {why}")
        }
        other => other.to_string(),
    })?;
    let mut compiler = Compiler { settings, columns, depth: 0 };
    let typed = compiler.expr(&sql)?;
    Ok(Compiled { typed, canonical: sql.to_string() })
}

struct Compiler<'c> {
    settings: Settings,
    columns: &'c mut dyn Columns,
    depth: usize,
}

impl Compiler<'_> {
    fn expr(&mut self, sql: &Sql) -> Checked {
        if self.depth == DEEPEST {
            return Err(format!(
                "an expression nests {DEEPEST} operators at most; use IN, or a helper column"
            ));
        }
        self.depth += 1;
        let typed = match sql {
            Sql::BinaryOp { left, op, right } => self.binary(left, op, right),
            Sql::Nested(inner) => self.expr(inner),
            _ => self.other(sql),
        };
        self.depth -= 1;
        typed
    }

    fn other(&mut self, sql: &Sql) -> Checked {
        let unsupported = || format!("`{sql}` is not supported");
        match sql {
            Sql::Identifier(name) => self.column(&name.value),
            Sql::CompoundIdentifier(_) => Err(format!(
                "`{sql}` is a path, and expressions read columns; add a column with `from: {sql}`"
            )),
            Sql::Value(literal) => match &literal.value {
                ast::Value::Number(digits, _) => number(digits),
                ast::Value::SingleQuotedString(text) => Ok(Typed::constant(text.clone().into())),
                ast::Value::Boolean(truth) => Ok(Typed::constant((*truth).into())),
                ast::Value::Null => Ok(Typed::constant(Value::Null)),
                ast::Value::Placeholder(name) => self.column(name),
                _ => Err(unsupported()),
            },
            Sql::TypedString(typed) => self.cast(&Sql::Value(typed.value.clone()), &typed.data_type, false),
            Sql::Cast { kind, expr, data_type, format: None } => {
                self.cast(expr, data_type, matches!(kind, CastKind::TryCast | CastKind::SafeCast))
            }
            Sql::UnaryOp { op: UnaryOperator::Not, expr } => not(self.expr(expr)?, true),
            Sql::UnaryOp { op: op @ (UnaryOperator::Minus | UnaryOperator::Plus), expr } => {
                let sign = Typed::constant(Value::Bigint(if *op == UnaryOperator::Minus { -1 } else { 1 }));
                operators::binary(sign, &Op::Multiply, self.expr(expr)?, &self.settings)
            }
            Sql::IsNull(operand) | Sql::IsNotNull(operand) => {
                let is_null = Typed::new(Expr::IsNull(Box::new(self.expr(operand)?.expr)), Type::Boolean);
                not(is_null, matches!(sql, Sql::IsNotNull(_)))
            }
            Sql::IsTrue(operand)
            | Sql::IsNotTrue(operand)
            | Sql::IsFalse(operand)
            | Sql::IsNotFalse(operand) => {
                let holds = not(self.expr(operand)?, matches!(sql, Sql::IsFalse(_) | Sql::IsNotFalse(_)))?;
                let known = Expr::Coalesce(vec![holds.boolean()?, Expr::Constant(false.into())]);
                not(Typed::new(known, Type::Boolean), matches!(sql, Sql::IsNotTrue(_) | Sql::IsNotFalse(_)))
            }
            Sql::In { expr, target: ast::InTarget::List(list), negated, .. } => {
                let operands = self.all([&**expr].into_iter().chain(list))?;
                not(Typed::new(Expr::In(unify(operands, &self.settings.zone)?.0), Type::Boolean), *negated)
            }
            Sql::Between { expr, negated, low, high } => {
                let (above, below) =
                    (self.binary(expr, &Op::GtEq, low)?, self.binary(expr, &Op::LtEq, high)?);
                not(operators::binary(above, &Op::And, below, &self.settings)?, *negated)
            }
            Sql::Like { negated, any: false, expr, pattern, escape_char }
            | Sql::ILike { negated, any: false, expr, pattern, escape_char } => {
                let operands = self.all([expr, pattern].into_iter().chain(escape_char).map(|sql| &**sql))?;
                not(text_functions::like(operands, matches!(sql, Sql::ILike { .. }))?, *negated)
            }
            Sql::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            Sql::Interval(interval) => time_functions::interval(interval),
            Sql::AtTimeZone { timestamp, time_zone } => self.at_time_zone(timestamp, time_zone),
            Sql::Extract { field, expr, .. } => {
                let operands = vec![Typed::constant(field.to_string().into()), self.expr(expr)?];
                functions::call("date_part", operands, &self.settings)
            }
            Sql::Ceil { expr, field } | Sql::Floor { expr, field } => {
                let mut operands = vec![self.expr(expr)?];
                match field {
                    ast::CeilFloorKind::DateTimeField(ast::DateTimeField::NoDateTime) => {}
                    ast::CeilFloorKind::Scale(places) => operands.push(number(&places.to_string())?),
                    ast::CeilFloorKind::DateTimeField(_) => return Err(unsupported()),
                }
                functions::call(
                    if matches!(sql, Sql::Ceil { .. }) { "ceil" } else { "floor" },
                    operands,
                    &self.settings,
                )
            }
            Sql::Position { expr, r#in } => self.call("strpos", [&**r#in, expr]),
            Sql::Substring { expr, substring_from: Some(from), substring_for, .. } => {
                self.call("substring", [&**expr, from].into_iter().chain(substring_for.as_deref()))
            }
            Sql::Trim { trim_where, trim_what, expr, trim_characters } => {
                let name = match trim_where {
                    Some(ast::TrimWhereField::Leading) => "ltrim",
                    Some(ast::TrimWhereField::Trailing) => "rtrim",
                    Some(ast::TrimWhereField::Both) | None => "trim",
                };
                self.call(
                    name,
                    [&**expr].into_iter().chain(trim_what.as_deref()).chain(trim_characters.iter().flatten()),
                )
            }
            Sql::Function(function) => {
                let arguments = plain_arguments(function).ok_or_else(unsupported)?;
                self.call(&function.name.to_string().to_lowercase(), arguments)
            }
            _ => Err(unsupported()),
        }
    }

    fn all<'s>(&mut self, operands: impl IntoIterator<Item = &'s Sql>) -> Result<Vec<Typed>, String> {
        operands.into_iter().map(|operand| self.expr(operand)).collect()
    }

    fn column(&mut self, name: &str) -> Checked {
        self.columns.find(name).map(|(column, ty)| Typed::new(Expr::Column(column), ty))
    }

    fn binary(&mut self, left: &Sql, operator: &Op, right: &Sql) -> Checked {
        operators::binary(self.expr(left)?, operator, self.expr(right)?, &self.settings)
    }

    fn call<'s>(&mut self, name: &str, arguments: impl IntoIterator<Item = &'s Sql>) -> Checked {
        let mut arguments: Vec<&Sql> = arguments.into_iter().collect();
        if let ("nullif", &[value, unwanted]) = (name, arguments.as_slice()) {
            let arms = vec![(self.binary(value, &Op::Eq, unwanted)?.expr, Expr::Constant(Value::Null))];
            let value = self.expr(value)?;
            return Ok(Typed::new(Expr::Case { arms, otherwise: Box::new(value.expr) }, value.ty));
        }
        if let ("if", 3) = (name, arguments.len()) {
            let arm = ast::CaseWhen { condition: arguments[0].clone(), result: arguments[1].clone() };
            return self.case(None, &[arm], arguments.pop());
        }
        functions::call(name, self.all(arguments)?, &self.settings)
    }

    fn case(&mut self, operand: Option<&Sql>, arms: &[ast::CaseWhen], otherwise: Option<&Sql>) -> Checked {
        let mut conditions = Vec::new();
        for arm in arms {
            let condition = match operand {
                Some(operand) => self.binary(operand, &Op::Eq, &arm.condition),
                None => self.expr(&arm.condition),
            };
            conditions.push(condition?.boolean()?);
        }
        let mut results = self.all(arms.iter().map(|arm| &arm.result))?;
        results.push(otherwise.map_or(Ok(Typed::constant(Value::Null)), |otherwise| self.expr(otherwise))?);
        let (mut results, ty) = unify(results, &self.settings.zone)?;
        let otherwise = Box::new(results.pop().unwrap_or(Expr::Constant(Value::Null)));
        Ok(Typed::new(Expr::Case { arms: conditions.into_iter().zip(results).collect(), otherwise }, ty))
    }

    fn cast(&mut self, operand: &Sql, to: &ast::DataType, or_null: bool) -> Checked {
        let ty = match to.to_string().to_lowercase().as_str() {
            "text" | "varchar" | "string" => Type::Text,
            "bigint" | "int" | "integer" => Type::Bigint,
            "decimal" | "numeric" => Type::Decimal,
            "double" | "double precision" | "float" => Type::Double,
            "boolean" | "bool" => Type::Boolean,
            "timestamp" | "timestamptz" => Type::Timestamp,
            "date" => Type::Date,
            "time" => Type::Time,
            "uuid" => Type::Uuid,
            "blob" => Type::Blob,
            _ => {
                return Err(format!(
                    "`{to}` is not a column type; a cast takes no size, and `round` cuts digits"
                ));
            }
        };
        self.expr(operand)?.cast(Reader::new(ty, self.settings.zone.clone()), or_null)
    }

    /// Reads the local times that `local` builds in another zone than the column's.
    fn at_time_zone(&mut self, mut local: &Sql, zone: &Sql) -> Checked {
        while let Sql::Nested(inner) = local {
            local = inner;
        }
        if !matches!(local, Sql::BinaryOp { .. } | Sql::Cast { .. } | Sql::TypedString(_) | Sql::Function(_))
        {
            let how =
                "AT TIME ZONE takes a local time, such as `(day + clock)`; for a column, set its `zone`";
            return Err(how.into());
        }
        let zone =
            Zone::parse(Some(self.expr(zone)?.literal_text().ok_or("a time zone is given in quotes")?))?;
        let outer = std::mem::replace(&mut self.settings.zone, zone);
        let typed = self.expr(local);
        self.settings.zone = outer;
        typed
    }
}

fn number(digits: &str) -> Checked {
    let decimal = |_| digits.parse::<Decimal>().map(Value::Decimal).map_err(|fault| fault.to_string());
    digits.parse().map(Value::Bigint).or_else(decimal).map(Typed::constant)
}

fn not(condition: Typed, negated: bool) -> Checked {
    if !negated {
        return Ok(condition);
    }
    let sides = Box::new([condition.boolean()?, Expr::Constant(false.into())]);
    Ok(Typed::new(Expr::Compare([false, true, false], sides), Type::Boolean))
}

/// The arguments of a call that has no names, `DISTINCT`, `FILTER` or `OVER`.
fn plain_arguments(function: &ast::Function) -> Option<Vec<&Sql>> {
    let ast::FunctionArguments::List(list) = &function.args else { return None };
    let plain = function.filter.is_none() && function.over.is_none() && list.duplicate_treatment.is_none();
    let arguments = list.args.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(sql)) => Some(sql),
        _ => None,
    });
    arguments.collect::<Option<_>>().filter(|_| plain && list.clauses.is_empty())
}

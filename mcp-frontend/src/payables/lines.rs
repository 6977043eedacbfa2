//! Spreads an invoice's net amount over an order's open lines. An invoice gives totals, not quantities.

use rust_decimal::{Decimal, RoundingStrategy};

use super::orders::Line;
use super::records::round;

/// Odoo's default precision for quantities.
const QUANTITY_PLACES: u32 = 2;

pub struct Share<'a> {
    pub line: &'a Line,
    pub quantity: Decimal,
    pub amount: Decimal,
    /// False when no quantity gives the amount at the order's price, so the price must give way.
    pub at_order_price: bool,
}

/// The shares add up to `net`, which must not be above what is open.
pub fn spread(lines: &[Line], net: Decimal, places: u32) -> Vec<Share<'_>> {
    let open = || lines.iter().filter(|line| !line.open_quantity().is_zero());
    if open().map(Line::open_amount).sum::<Decimal>() == net {
        return open().flat_map(|line| shares(line, line.open_amount(), places)).collect();
    }
    if let Some(line) = open().find(|line| line.open_amount() == net) {
        return shares(line, net, places);
    }
    let mut left = net;
    let take = |line| {
        let amount = left.min(Line::open_amount(line));
        (amount > Decimal::ZERO).then(|| {
            left -= amount;
            shares(line, amount, places)
        })
    };
    open().filter_map(take).flatten().collect()
}

fn shares(line: &Line, amount: Decimal, places: u32) -> Vec<Share<'_>> {
    let (unit, step) = (line.net_unit_price(), Decimal::new(1, QUANTITY_PLACES));
    let cost = |quantity: Decimal| round(quantity * unit, places);
    let quantity = match amount.checked_div(unit) {
        Some(units) if amount != line.open_amount() => {
            let nearest = round(units, QUANTITY_PLACES);
            let below = units.round_dp_with_strategy(QUANTITY_PLACES, RoundingStrategy::ToZero);
            // Some quantity stays open for as long as some amount does.
            (if cost(nearest) == amount { nearest } else { below }).min(line.open_quantity() - step).max(step)
        }
        _ => line.open_quantity(),
    };
    if cost(quantity) == amount {
        return vec![Share { line, quantity, amount, at_order_price: true }];
    }
    // On one unit or less, a price in whole cents can give any amount.
    let affordable = amount.checked_div(unit).unwrap_or_default().ceil();
    let whole = (quantity.ceil().min(affordable) - Decimal::ONE).max(Decimal::ZERO);
    let full = Share { line, quantity: whole, amount: cost(whole), at_order_price: true };
    let rest = Share { line, quantity: quantity - whole, amount: amount - cost(whole), at_order_price: false };
    [full, rest].into_iter().filter(|share| !share.quantity.is_zero()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    fn line(quantity: i64, cents: i64) -> Line {
        Line { product_qty: quantity.into(), price_subtotal: Decimal::new(quantity * cents, 2), ..Line::default() }
    }

    #[test]
    fn quantities_follow_the_amount() {
        let lines = [line(10, 1000), line(1, 25_000)];
        let cases = [
            ("350", vec![("10", true), ("1", true)]),
            ("250", vec![("1", true)]),
            ("45", vec![("4.5", true)]),
            ("33.33", vec![("3", true), ("0.33", false)]),
        ];
        for (net, expected) in cases {
            let found = spread(&lines, net.parse().unwrap(), 2);
            let found: Vec<_> = found.iter().map(|share| (share.quantity, share.at_order_price)).collect();
            assert_eq!(
                found,
                expected.iter().map(|(units, exact)| (units.parse().unwrap(), *exact)).collect::<Vec<_>>()
            );
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_part_is_spread_exactly_and_within_the_order(
            ordered in prop::collection::vec((1i64..50, 1i64..100_000), 1..5),
            permille in 1i64..=1000,
        ) {
            let lines: Vec<_> = ordered.iter().map(|(quantity, cents)| line(*quantity, *cents)).collect();
            let net = round(lines.iter().map(Line::open_amount).sum::<Decimal>() * Decimal::new(permille, 3), 2);
            let found = spread(&lines, net, 2);
            prop_assert_eq!(found.iter().map(|share| share.amount).sum::<Decimal>(), net);
            for line in &lines {
                let own = found.iter().filter(|share| std::ptr::eq(share.line, line));
                prop_assert!(own.map(|share| share.quantity).sum::<Decimal>() <= line.product_qty);
            }
        }
    }
}

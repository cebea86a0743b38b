//! A profile as one page, with its pictures inside it.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{Markup, html};

use super::page;
use super::pixels::Heat;
use super::results::Profile;
use crate::replay::screenshot::Picture;

const SHOWN_ROWS: usize = 25;

fn figure(caption: &str, picture: &Picture) -> Result<Markup> {
    let source = format!("data:image/png;base64,{}", BASE64_STANDARD.encode(picture.to_png()?));
    Ok(html! { figure { figcaption { b { (caption) } } img src=(source) alt=(caption); } })
}

fn scale() -> Markup {
    html! {
        p.scale {
            "Layers at a pixel, from: "
            @for (layers, [red, green, blue]) in Heat::SCALE {
                span style=(format!("border-color:rgb({red} {green} {blue})")) { (layers) }
            }
        }
    }
}

pub fn page_of(profile: &Profile) -> Result<String> {
    let mut figures = Vec::new();
    if let Some(picture) = &profile.picture {
        figures.push(figure(&format!("Frame {}", profile.frame), picture)?);
    }
    for (target, heat) in &profile.heat {
        figures.push(figure(&format!("Overdraw in {target}"), &heat.picture())?);
    }
    let report = profile.report();
    let body = html! {
        (page::verdict(&profile.parts))
        p.quiet { (profile.about().join(" ")) }
        @for note in &profile.notes { p.quiet { (note) } }
        div.grid { @for figure in &figures { (figure) } }
        @if !profile.heat.is_empty() { (scale()) }
        @if !report.findings.is_empty() {
            h2 { "Findings, the largest saving first" }
            @for finding in &report.findings { (page::finding(&report, finding)) }
        }
        h2 { "Where the time goes" }
        p.quiet { (profile.method_sentence()) }
        @for table in profile.tables(SHOWN_ROWS) { (page::table(&table)) }
        h2 { "What each change would gain" }
        (page::table(&profile.experiment_table()))
        h2 { "Memory" }
        p { (profile.memory_sentence()) }
        (page::table(&profile.memory_table(SHOWN_ROWS)))
    };
    Ok(page::document("profile", &profile.trace, body))
}

// The console in Chromium, on a running pipeline. The tests share it, and run in order.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { get } from "node:https";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { OTHER_SITE, Rig, serve, until } from "./rig.js";

const MARKUP = `<img id="injected" src="x" onerror="document.title='run'"><b>bold</b>`;
const EXACT = "101.000000000000000000001";
const CONSOLE = ["console", "--listen", "127.0.0.1:0"];

const rig = new Rig();
/** @type {import("playwright-core").Page} */
let page;
/** @type {Awaited<ReturnType<Rig["announce"]>>} */
let server;
/** Scripts that threw, breaches of the page's policy, and requests to other origins. @type {string[]} */
const faults = [];

/** @type {(selector: string, hasText?: string | RegExp) => Promise<void>} */
const shows = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
const settings = async () => (await rig.cli("tune")).settings;

before(async () => {
  await rig.start(`console_${Date.now()}`, 200);
  server = await rig.announce(CONSOLE);
  page = await rig.page();
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()));
  page.on("request", (request) => request.url().startsWith(server.console) || faults.push(request.url()));
  await page.goto(server.console);
});
after(() => rig.stop());

test("it shows the pipeline with live rates, lag per partition and charts", async () => {
  await shows("#state", "Live");
  await shows("#feeds .card", /exchange[1-9][\d,.]*\/s/);
  await shows("#tables .card", /trades[1-9][\d,.]*\/s/);
  await shows("#processors .card", /processor-0.*8 partitions/);
  assert.equal(await page.locator("#topics .partitions > span").count(), 8);
  for (const chart of ["#throughput", "#latency", "#market-chart"]) await shows(`${chart} .end`);
  await shows("#headline .tile", /Complete.*through/);
  await page.locator("#throughput").hover();
  await shows("#throughput .readout");
});

test("a gap is marked and a dead letter explained, and their markup stays text", async () => {
  await rig.post({ account: MARKUP, fill_id: 1, price: "100" });
  await rig.post({ account: MARKUP, fill_id: 2, price: MARKUP });
  await rig.post({ account: MARKUP, fill_id: 5, price: EXACT });
  await shows("#losses .loss", `${MARKUP}: 2 to 4 are missing`);
  await shows(".timeline:has-text('fills') .mark.bad");
  assert.equal(await page.locator(".timeline:has-text('trades') .mark").count(), 0);
  /** Where the green ends. @param {string} table */
  const vouched = (table) =>
    page.locator(`.timeline:has-text('${table}') .good`).evaluateAll((all) => all[0]?.getBoundingClientRect().right ?? 0);
  await until("one table's gap casts no doubt on the other", async () => {
    const gap = await page.locator(".timeline:has-text('fills') .mark.bad").first().boundingBox();
    return gap !== null && (await vouched("trades")) > gap.x + gap.width + 20 && (await vouched("fills")) < gap.x + 2;
  });
  await shows(".letter header", "broker › fills › price");
  await shows(".letter p", "<img id=");
  await shows(".letter pre", "<b>bold</b>");
  await page.getByLabel("Table", { exact: true }).selectOption("fills");
  await shows("#market-keys button", MARKUP);
  assert.equal(await page.locator("#injected").count(), 0);
});

test("any number column is charted, and its value is the stored one", async () => {
  await shows("#market-quote .figure", EXACT);
  await page.getByLabel("Column").selectOption("fill_id");
  await shows("#market-quote .figure", /^5$/);
});

test("the controls tune, refuse, reset, and say what a pause costs", async () => {
  const writes = page.getByLabel("writes", { exact: true });
  await writes.fill("0");
  await writes.press("Enter");
  await shows("#tuning-outcome", "1 to 1024");
  await writes.fill("48");
  await writes.press("Enter");
  await shows("#tuning-outcome", "Applied");
  assert.equal((await rig.cli("tune")).values.writes, "48");
  await page.getByLabel("Reset writes").click();
  await shows("#tuning-outcome", "writes is reset");

  await page.getByLabel("Pause capture of exchange").click();
  await shows("#confirm", "cannot resend");
  await page.getByRole("button", { name: "Cancel" }).click();
  assert.deepEqual(await settings(), []);
  await page.getByLabel("Pause processing of exchange").click();
  await page.locator("#confirm .danger").click();
  await shows("#state", "Paused");
  await shows("#topics .partitions i.warn");
  await page.getByLabel("Resume processing of exchange").click();
  await shows("#state", "Live");
  await rig.cli("tune", "reset");
});

test("a page of another origin can neither read, embed nor change anything", async () => {
  const { port } = await serve((_, response) => response.setHeader("content-type", "text/html").end("<p>other"));
  const other = await rig.page();
  const received = async () => (await rig.cli("status")).feeds.slice(1).map((/** @type {{ received: number }} */ feed) => feed.received);
  const earlier = await received();
  const lines = ["http", "https"].map((scheme) => `${scheme}://127.0.0.1:${rig.linesPort}`);
  for (const host of [OTHER_SITE, "127.0.0.1"]) {
    await other.goto(`http://${host}:${port}`);
    const outcome = await other.evaluate(
      async ([url, ...feeds]) => {
        const body = JSON.stringify({ set: [{ knob: "capture", feed: "exchange", value: "paused" }] });
        const frame = Object.assign(document.createElement("iframe"), { src: url });
        await new Promise((loaded) => (document.body.appendChild(frame).onload = loaded));
        const json = { method: "POST", body, headers: { "content-type": "application/json" } };
        const asked = [fetch(`${url}/api/live`), fetch(`${url}/api/tuning`, json)];
        await Promise.allSettled([`${url}/api/tuning`, ...feeds].map((to) => fetch(to, { ...json, mode: "no-cors" })));
        return (await Promise.allSettled(asked)).map(({ status }) => status);
      },
      [server.console, rig.feedUrl, ...lines],
    );
    assert.deepEqual(outcome, ["rejected", "rejected"]);
    assert.equal(await other.frameLocator("iframe").locator("#headline").count(), 0);
  }
  const renamed = await other.goto(`${server.console.replace("127.0.0.1", OTHER_SITE)}/api/live`);
  assert.equal(renamed?.status(), 403);
  assert.deepEqual([await settings(), await received()], [[], earlier]);
  await other.close();
});

test("over TLS and with a token, it shows nothing until the token is given", async () => {
  const [cert, key] = ["cert.pem", "key.pem"].map((name) => join(rig.folder, name));
  const subject = ["-subj", "/CN=console", "-addext", "subjectAltName=IP:127.0.0.1"];
  execFileSync("openssl", ["req", "-x509", "-nodes", "-newkey", "rsa:2048", ...subject, "-out", cert, "-keyout", key], { stdio: "pipe" });
  const tls = ["--tls-cert", "cert.pem", "--tls-key", "key.pem"];
  const { console: url } = await rig.announce([...CONSOLE, ...tls], { FEEDLOG_CONSOLE_TOKEN: "sesame" });
  const status = await new Promise((done, fail) => {
    get(`${url}/api/live`, { ca: readFileSync(cert) }, (response) => done(response.resume().statusCode)).on("error", fail);
  });
  assert.equal(status, 401);

  const locked = await rig.page({ ignoreHTTPSErrors: true });
  await locked.goto(url);
  const token = locked.getByLabel("Token", { exact: true });
  await token.fill("wrong");
  await token.press("Enter");
  await locked.getByText("That is not the token.").waitFor();
  assert.equal(await locked.locator(".card").count(), 0);
  await token.fill("sesame");
  await token.press("Enter");
  await locked.locator("#feeds .card").first().waitFor();
  await locked.close();
});

test("it fits a phone, and says so when its figures are out of date", async () => {
  await page.setViewportSize({ width: 390, height: 800 });
  await page.waitForFunction(() => document.documentElement.scrollWidth <= innerWidth);
  server.child.kill();
  await shows("#state", "Out of date");
  await shows("#headline .tile", /Completeness.*Unknown/);
  assert.deepEqual(faults, []);
});

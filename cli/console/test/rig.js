// A running pipeline of the built binaries, and Chromium to look at it.
//
// It uses the servers in FEEDLOG_TEST_KAFKA and FEEDLOG_TEST_CQL, or else starts a sandbox.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { chromium } from "playwright-core";

/** @import { ChildProcess } from "node:child_process" */
/** @import { RequestListener } from "node:http" */
/** @import { AddressInfo } from "node:net" */
/** @import { Browser } from "playwright-core" */

const BINARIES = process.env.FEEDLOG_BINARIES ?? join(import.meta.dirname, "../../../target/debug");
/** It only turns a hang into a failure. */
const PATIENCE_MS = 120_000;
/** A name that the browser resolves to this machine, as any site can make its own name do. */
export const OTHER_SITE = "other.example";

/**
 * Serves on a free loopback port.
 * @param {RequestListener} [answer]
 */
export async function serve(answer) {
  const server = createServer(answer).listen(0, "127.0.0.1").unref();
  await once(server, "listening");
  return { server, port: /** @type {AddressInfo} */ (server.address()).port };
}

/**
 * @param {string} what
 * @param {() => Promise<boolean>} holds
 */
export async function until(what, holds) {
  const deadline = Date.now() + PATIENCE_MS;
  while (!(await holds())) {
    if (Date.now() > deadline) throw new Error(`waited in vain until ${what}`);
    await sleep(500);
  }
}

export class Rig {
  folder = mkdtempSync(join(tmpdir(), "feedlog-console-"));
  /** Where the feed `broker` takes messages. */
  feedUrl = "";
  /** Where the feed `oms` takes lines. */
  linesPort = 0;
  /** @type {ChildProcess[]} */
  #children = [];
  /** @type {NodeJS.ProcessEnv} */
  #env = { ...process.env, FEEDLOG_CONFIG: join(import.meta.dirname, "feedlog.yaml"), XDG_STATE_HOME: this.folder };
  /** @type {Browser | undefined} */
  #browser;

  /**
   * @param {string} name the pipeline's
   * @param {number} rate the exchange's ticks a second
   */
  async start(name, rate) {
    const { FEEDLOG_TEST_KAFKA: kafka, FEEDLOG_TEST_CQL: cql } = process.env;
    const servers = kafka && cql ? { kafka, cql } : await this.announce(["sandbox"]);
    const exchange = await this.announce(["simulate", "--listen", "127.0.0.1:0", "--rate", String(rate)]);
    const [broker, oms] = [await serve(), await serve()];
    for (const { server } of [broker, oms]) await once(server.close(), "close");
    this.feedUrl = `http://127.0.0.1:${broker.port}/feeds/broker`;
    this.linesPort = oms.port;
    Object.assign(this.#env, { NAME: name, KAFKA_BROKERS: servers.kafka, CQL_NODES: servers.cql });
    Object.assign(this.#env, { EXCHANGE_URL: exchange.websocket, FEEDLOG_LOG: "error" });
    Object.assign(this.#env, { BROKER_PORT: String(broker.port), OMS_PORT: String(oms.port) });
    this.spawn("feedlog-ingest", [], { FEEDLOG_NAME: "ingest-0" });
    this.spawn("feedlog-processor", [], { FEEDLOG_NAME: "processor-0" });
    const args = [`--host-resolver-rules=MAP ${OTHER_SITE} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1`, "--no-proxy-server"];
    this.#browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium", args });
  }

  /**
   * @param {string} binary
   * @param {string[]} args
   * @param {Record<string, string>} variables
   */
  spawn(binary, args, variables = {}) {
    const env = { ...this.#env, ...variables };
    const child = spawn(join(BINARIES, binary), args, { cwd: this.folder, env, stdio: ["ignore", "pipe", "inherit"] });
    this.#children.push(child);
    return child;
  }

  /**
   * Starts a command that prints its addresses when it is ready.
   * @param {string[]} args
   * @param {Record<string, string>} [variables]
   * @returns {Promise<Record<string, string> & { child: ChildProcess }>}
   */
  async announce(args, variables) {
    const child = this.spawn("feedlog", [...args, "--json"], variables);
    for await (const line of createInterface(child.stdout)) return { ...JSON.parse(line), child };
    throw new Error(`feedlog ${args[0]} ended before it was ready`);
  }

  /**
   * Runs a command to its end, and returns its JSON.
   * @param {string[]} args
   */
  async cli(...args) {
    const { stdout } = await promisify(execFile)(join(BINARIES, "feedlog"), [...args, "--json"], { env: this.#env });
    return JSON.parse(stdout);
  }

  /** @param {string | object} message for the feed `broker`; a fill gets the present time */
  async post(message) {
    const body = typeof message === "string" ? message : JSON.stringify({ time: new Date(), ...message });
    const response = await fetch(this.feedUrl, { method: "POST", body });
    if (!response.ok) throw new Error(await response.text());
  }

  /** @param {import("playwright-core").BrowserContextOptions} options */
  async page(options = {}) {
    if (!this.#browser) throw new Error("the rig is not started");
    const page = await this.#browser.newPage({ viewport: { width: 1600, height: 1000 }, ...options });
    page.setDefaultTimeout(PATIENCE_MS);
    return page;
  }

  async stop() {
    await this.#browser?.close();
    for (const child of this.#children.reverse()) {
      if (child.kill()) await once(child, "exit");
    }
    rmSync(this.folder, { recursive: true });
  }
}

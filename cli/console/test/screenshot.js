// Takes the picture for the docs: `node test/screenshot.js FILE.png`, then pngquant. It takes about three minutes.

import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { Rig } from "./rig.js";

const SECONDS = 150;
/** By the second, the fills that are sent with a fault. Each leaves a dead letter and a gap. */
const FAULTS = new Map([
  [105, { price: "101,25" }],
  [130, { time: "05/01/27 25:61" }],
]);

const rig = new Rig();
try {
  await rig.start("crypto", 1000);
  const page = await rig.page({ viewport: { width: 1600, height: 1000 } });
  await page.goto((await rig.announce(["console", "--listen", "127.0.0.1:0"])).console);
  await page.locator("#state", { hasText: "Live" }).waitFor();
  const oms = connect(rig.linesPort, "127.0.0.1").resume().unref();
  for (let second = 1; second <= SECONDS; second++) {
    await rig.post({ account: "DESK-7", fill_id: second, price: "101.25", ...FAULTS.get(second) });
    for (let order = 0; order < 40; order++) {
      oms.write(`${JSON.stringify({ account: `DESK-${order % 8}`, time: new Date(), quantity: 100 + order })}\n`);
      await sleep(25);
    }
  }
  oms.end();
  await page.screenshot({ path: process.argv[2], fullPage: true });
} finally {
  await rig.stop();
}

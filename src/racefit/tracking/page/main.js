// The procedure, from the link to the completion code.

import { request } from "./api.js";
import { backToIdForm, claimTab, forgetPerson, group, idWasTyped, keyFor, participantId } from "./identity.js";
import { learnKeys } from "./keys.js";
import { Outbox, sendLeftovers } from "./outbox.js";
import { halt, paragraph, show } from "./page.js";
import * as screens from "./screens.js";
import { recall, remember } from "./storage.js";
import { runTrial } from "./trial.js";

const NO_RECORD = 403;
const SEEDS = 2 ** 32;

function fail(error) {
  console.error(error);
  const storageBlocked = error.name === "SecurityError";
  const reason = storageBlocked ? "Please allow this site to store data in your browser." : error.message;
  halt("The experiment cannot go on", `${reason} Reload the page to try again. If that fails, tell the researcher.`);
}

async function main() {
  const study = await request("GET", "study");
  document.title = study.title;
  await sendLeftovers();
  const id = await participantId(study);
  const key = keyFor(id);
  claimTab(id, () => halt("Open in another tab", "The experiment goes on there. Reload this page to bring it back."));

  let record = await request("GET", "record", key).catch((error) => {
    if (error.status !== NO_RECORD) throw error;
  });
  if (!record) {
    const hand = await screens.askHand(study, id);
    show("loading", paragraph("Connecting…"));
    record = await request("PUT", "record", key, { participant: id, group, hand });
  } else if (!record.completion && (await screens.welcomeBack(record, idWasTyped())) === "other") {
    return backToIdForm();
  }
  if (!record.completion) {
    await runRemainingTrials(record, key);
    record = await request("GET", "record", key);
  }
  await screens.complete(record, idWasTyped());
  forgetPerson(id);
  backToIdForm();
}

async function runRemainingTrials(record, key) {
  const { procedure, plan, done } = record;
  const keys = await learnKeys(procedure, record.hand);
  const outbox = new Outbox(key, fail);
  if (done === 0) await screens.instruct(procedure, keys);
  for (let index = done; index < plan.length; index++) {
    const { block, load, seed } = plan[index];
    if (index === done || block !== plan[index - 1].block) await screens.introduceBlock(record, index, keys);
    await screens.untilWindowFits(procedure);
    const restarts = countRestarts(record.participant, seed);
    const result = await runTrial(procedure, keys, load, (seed + restarts) % SEEDS, restarts);
    outbox.add(index + 1, result);
    await screens.giveFeedback(result, load);
  }
  screens.showSaving();
  await outbox.sent;
}

/** Note that a trial begins, and return how often it has begun before. Each time it gets new trajectories. */
function countRestarts(id, seed) {
  const begun = recall(`begun ${id}`);
  const restarts = begun?.seed === seed ? begun.restarts + 1 : 0;
  remember(`begun ${id}`, { seed, restarts });
  return restarts;
}

main().catch(fail);

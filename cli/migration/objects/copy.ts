import { appendFileSync, writeFileSync } from 'node:fs';
import type { Backend } from '../../../backends/backend.ts';
import type { BucketObjects } from '../../../backends/objects.ts';
import { forEach } from '../../../concurrency/for-each.ts';
import { printable } from '../../output/terminal.ts';
import type { Census } from './census.ts';
import { DirectSender } from './direct.ts';
import { STAMP, stampOfRun, type BucketPair } from './pairs.ts';
import { Progress } from './progress.ts';
import { copyFlags, remoteVariables, runRclone, trustedBy, type Pace } from './rclone.ts';
import { scratchFile } from './spool.ts';

/** rclone holds its list in memory. */
const BATCH = 50_000;
/** Listing the bucket costs less than asking for each name, unless it has this many times more. */
const SPARSE = 20;

export interface Route extends Pace {
  from: Backend;
  to: Backend;
  /** Where rclone's log goes, and why an object was not sent. */
  log: string;
}

async function sendByRclone(pair: BucketPair, census: Census, route: Route, progress: Progress): Promise<void> {
  const { name, source, run } = pair;
  const { from, to, log } = route;
  const [list, caFile, ca] = [scratchFile(), scratchFile(), trustedBy([from, to])];
  if (ca) writeFileSync(caFile, ca);
  const variables = {
    ...remoteVariables('from', from, source.keys, 'source'),
    ...remoteVariables('to', to, (pair.destination as BucketObjects).keys, 'destination'),
    ...(ca && { RCLONE_CA_CERT: caFile }),
  };
  const flags = [
    ...copyFlags(route),
    `--metadata-set=${STAMP}=${stampOfRun(pair, run)}`,
    `--files-from-raw=${list}`,
    ...(Math.min(census.toSend.objects, BATCH) * SPARSE < census.objects ? ['--no-traverse'] : []),
    // The next comparison finds what is missing, and a repeat here would send all again.
    ...['--no-check-dest', '--retries=1'],
  ];

  let batch: string[] = [];
  const send = async (): Promise<void> => {
    writeFileSync(list, batch.map((key) => `${key}\n`).join(''));
    if (batch.length > 0) await runRclone(['copy', `from:${name}`, `to:${name}`, ...flags], variables, log, progress);
    batch = [];
  };
  for await (const { key } of census.work.entries(({ isDirect, toSend }) => !isDirect && toSend.length > 0))
    if (batch.push(key) >= BATCH) await send();
  await send();
}

/** Whether it worked is for the next comparison to say. Without `sends`, only tags and locks are put on. */
export async function carryOut(pair: BucketPair, census: Census, route: Route, sends: boolean): Promise<Progress> {
  const progress = new Progress(pair.name, sends ? census.toSend : { objects: 0, bytes: 0 });
  const direct = new DirectSender(pair, progress, route.bwlimit);
  try {
    await forEach(census.work.entries(), route.transfers, (work) =>
      direct.carryOut(sends ? work : { ...work, toSend: [] }).catch((error: unknown) => {
        const line = `${new Date().toISOString()} error: ${pair.name}/${work.key}: ${(error as Error).message}`;
        appendFileSync(route.log, `${printable(line)}\n`);
      }),
    );
    if (sends) await sendByRclone(pair, census, route, progress);
  } finally {
    progress.end();
  }
  return progress;
}

import { writeFileSync } from 'node:fs';
import type { Backend } from '../../backends/backend.ts';
import type { BucketObjects } from '../../backends/objects.ts';
import { LIMITS } from '../../schemas/limits.ts';
import { STAMP, type BucketPair, type Original } from './pairs.ts';
import { copyFlags, remoteVariables, runRclone, trustedBy, type Pace } from './rclone.ts';
import { scratchFile, type Spool, type Spooled } from './spool.ts';
import { forEach } from '../../concurrency/for-each.ts';

/** rclone takes a final slash for a folder, tidies paths, and respells these characters. */
const NOT_FOR_RCLONE = /^\/|\/\/|\/$|(^|\/)\.\.?(\/|$)|[\p{Cc}\u2400-\u2421\uFF0F\uFF0E\u201B]/u;
const CARRIED = /^(x-amz-meta-|content-(type|encoding|language|disposition)$|cache-control$|expires$)/;
/** rclone holds its list in memory. */
const BATCH = 50_000;
/** Listing the bucket costs less than asking for each name, unless it has this many times more. */
const SPARSE = 20;

export function canBeCopied({ destinationCan }: BucketPair, { key, size, wouldBeHidden }: Original): boolean {
  if (wouldBeHidden || !destinationCan.takesObjectName(key)) return false;
  return size <= LIMITS.listReplyBytes || !NOT_FOR_RCLONE.test(key);
}

async function putAcross(
  { source, stamp }: BucketPair,
  destination: BucketObjects,
  { key, size }: Spooled,
): Promise<void> {
  const headers = Object.entries(await source.headers(key)).filter(([name]) => CARRIED.test(name));
  await destination.write(key, await source.read(key, 0, size), {
    ...Object.fromEntries(headers),
    [`x-amz-meta-${STAMP}`]: stamp,
  });
}

async function* where(spool: Spool, isWanted: (key: string) => boolean): AsyncGenerator<Spooled> {
  for await (const entry of spool.entries()) if (isWanted(entry.key)) yield entry;
}

/** Whether it worked is for the comparison to say. */
export async function copyObjects(
  pair: BucketPair,
  { toCopy: spool, objects }: { toCopy: Spool; objects: number },
  [from, to]: [Backend, Backend],
  pace: Pace,
): Promise<void> {
  const { name, source, stamp } = pair;
  const destination = pair.destination as BucketObjects;
  const [list, caFile, ca] = [scratchFile(), scratchFile(), trustedBy([from, to])];
  if (ca) writeFileSync(caFile, ca);
  const variables = {
    ...remoteVariables('from', from, source.keys),
    ...remoteVariables('to', to, destination.keys),
    ...(ca && { RCLONE_CA_CERT: caFile }),
  };
  const flags = [
    ...copyFlags(pace),
    `--metadata-set=${STAMP}=${stamp}`,
    `--files-from-raw=${list}`,
    ...(Math.min(spool.count, BATCH) * SPARSE < objects ? ['--no-traverse'] : []),
    '--no-check-dest',
  ];

  let batch: string[] = [];
  const send = async (): Promise<void> => {
    writeFileSync(list, batch.map((key) => `${key}\n`).join(''));
    if (batch.length > 0) await runRclone(['copy', `from:${name}`, `to:${name}`, ...flags], variables);
    batch = [];
  };
  for await (const { key } of where(spool, (key) => !NOT_FOR_RCLONE.test(key)))
    if (batch.push(key) >= BATCH) await send();
  await send();
  await forEach(
    where(spool, (key) => NOT_FOR_RCLONE.test(key)),
    4,
    (entry) => putAcross(pair, destination, entry),
  );
}

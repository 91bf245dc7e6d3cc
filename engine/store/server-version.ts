import type { TestedReleases } from '../../backends/contract/capabilities.ts';
import { releaseIn } from '../../backends/releases.ts';
import { shorten } from '../../schemas/validation/limits.ts';
import type { Reason } from '../../schemas/reasons/reasons.ts';
import { condition, type Condition } from '../../schemas/status.ts';
import { isBefore } from '../../schemas/values/version.ts';

export const VERSION_TESTED = 'VersionTested';
const LONGEST_VERSION = 100;

/** For a store's status. During an upgrade its servers have several. */
export function describeVersions(versions: string[], releases: TestedReleases): string | undefined {
  const names = new Set(versions.map((version) => releaseIn(version, releases) ?? version));
  return shorten([...names].join(', '), LONGEST_VERSION) || undefined;
}

/** An untested version is only told of: the store is used all the same. */
export function versionCondition(versions: string[], title: string, releases: TestedReleases): Condition {
  const { oldest, newest } = releases;
  const tested = `Tenantry is tested on ${title} ${oldest} to ${newest}`;
  const untested = (reason: Reason, message: string): Condition => condition(VERSION_TESTED, false, reason, message);
  const running = versions.map((version) => releaseIn(version, releases));

  const older = running.find((release) => release && isBefore(release, oldest));
  if (older) return untested('OlderThanTested', `${tested}, and the server is ${older}: upgrade the server`);
  const newer = running.find((release) => release && isBefore(newest, release));
  if (newer) return untested('NewerThanTested', `${tested}, and the server is ${newer}: look for a newer Tenantry`);
  if (running.length > 0 && running.every(Boolean)) return condition(VERSION_TESTED, true, 'Reconciled');
  const why = running.length > 0 ? "the server's build names no release" : 'the root key may not ask for the version';
  return { ...untested('UnknownVersion', `${tested}, and ${why}`), status: 'Unknown' };
}

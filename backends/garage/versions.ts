import { SharedRead } from '../../concurrency/shared-read.ts';
import { permanent } from '../../failures/failure.ts';
import { isBefore } from '../../schemas/values/version.ts';
import type { TestedReleases } from '../contract/capabilities.ts';
import { maybe, type Shape } from '../http/shape.ts';
import { releaseIn } from '../releases.ts';
import type { GarageAdmin } from './admin.ts';
import { serverSaid } from '../../failures/classify.ts';
import { distinctSorted } from '../../schemas/values/lists.ts';

export const GARAGE_RELEASES: TestedReleases = { oldest: '2.0.0', newest: '2.5.0', pattern: /(\d+\.\d+\.\d+)/ };

/** How long versions are reused. Every check of the store reads them afresh all the same. */
const REUSE_MS = 3_600_000;

interface ClusterStatus {
  nodes: { isUp: boolean; garageVersion?: string | null }[];
}

/** The versions of the nodes that are up. Empty if that cannot be asked, since all else works without. */
export function versionsOf(admin: GarageAdmin): SharedRead<string[]> {
  const shape: Shape = { nodes: [{ isUp: 'boolean', garageVersion: maybe('string') }] };
  return new SharedRead(async () => {
    const status = admin.get<ClusterStatus>('GetClusterStatus', {}, shape, 'AccessDenied');
    const { nodes = [] } = (await status.catch(() => undefined)) ?? {};
    const versions = nodes.filter(({ isUp }) => isUp).map(({ garageVersion }) => garageVersion ?? 'unknown');
    return distinctSorted(versions);
  }, REUSE_MS);
}

/** Whether every node is known to run `release` or a later one. */
export function areAllFrom(versions: string[], release: string): boolean {
  const releases = versions.map((version) => releaseIn(version, GARAGE_RELEASES));
  return releases.length > 0 && releases.every((running) => running && !isBefore(running, release));
}

/** Garage 1 knows no call of the second admin API, and so would pass for another kind of server. */
export async function refuseGarage1(admin: GarageAdmin, error: unknown): Promise<never> {
  if (!serverSaid(error, /Unknown API endpoint/)) throw error;
  const version = await admin.versionByFirstApi();
  const release = releaseIn(version ?? '', GARAGE_RELEASES) ?? 'before 2.0';
  throw permanent(
    'Unsupported',
    `the server is Garage ${release}, which lacks version 2 of the admin API: upgrade it to 2.0 or later`,
  );
}

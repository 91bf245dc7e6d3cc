// What MinIO's count of a bucket says about the objects that its lists hide.
import { lazy } from '../../concurrency/lazy.ts';
import { element } from '../../s3-documents/xml.ts';
import { asList, type JsonObject } from '../../schemas/values/json.ts';
import { adminCall, type Dialect } from '../admin-api/dialect.ts';
import type { Backend } from '../contract/backend.ts';
import type { ApiClient } from '../http/api-client.ts';

/** The scanner visits a small folder in one round of so many, and repeats its old count in the others. */
const ROUNDS_PER_VISIT = 16;

type Counting = Pick<Backend, 'objectCount' | 'countsHiddenObjects'>;

export function withHiddenObjects(objectCount: Backend['objectCount'], client: ApiClient, dialect: Dialect): Counting {
  const read = async (route: string, query?: Record<string, string>): Promise<JsonObject | undefined> =>
    client.json({
      ...adminCall(dialect, `read ${route}`, 'GET', [route], query),
      absent: ['AccessDenied'],
      isList: true,
    });
  const readScanner = async (): Promise<JsonObject> =>
    element(element(await read('metrics', { n: '1', types: '1' }), 'aggregated'), 'scanner');
  // With more drives, the scanner does not look under an object.
  const countsHiddenObjects = lazy(async () => {
    const drives = asList(element(await read('info'), 'backend').totalDrivesPerSet);
    return drives.length === 1 && drives[0] === 1 && (await readScanner()).collected !== undefined;
  });
  /** When each round ended. The server tells only of the last 16, which is one too few. */
  const roundEnds = new Set<number>();

  return {
    countsHiddenObjects,
    async objectCount(bucket) {
      const count = await objectCount?.(bucket);
      if (!count || !(await countsHiddenObjects())) return count;
      const askedAt = Date.now();
      const scanner = await readScanner();
      const clockAheadMs = Date.parse(String(scanner.collected)) - askedAt;
      for (const end of asList(scanner.cycle_complete_times)) roundEnds.add(Date.parse(String(end)));
      const inCount = [...roundEnds].filter((end) => end < (count.countedAt ?? 0)).sort((a, b) => b - a);
      const allVisitedSince = inCount[ROUNDS_PER_VISIT];
      if (allVisitedSince === undefined || Number.isNaN(clockAheadMs)) return count;
      return { ...count, hiddenCountedAt: allVisitedSince - clockAheadMs };
    },
  };
}

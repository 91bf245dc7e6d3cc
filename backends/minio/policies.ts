import { allow, EVERY_BUCKET } from '../../s3-documents/policy.ts';
import type { JsonObject } from '../../schemas/values/json.ts';

const DIAGNOSTICS = allow(
  'admin',
  ['Profiling', 'ServerTrace', 'ConsoleLog', 'ServerInfo', 'TopLocksInfo', 'OBDInfo', 'BandwidthMonitor', 'Prometheus'],
  EVERY_BUCKET,
);

const statements = {
  readwrite: [allow('s3', ['*'], EVERY_BUCKET)],
  readonly: [allow('s3', ['GetBucketLocation', 'GetObject'], EVERY_BUCKET)],
  writeonly: [allow('s3', ['PutObject'], EVERY_BUCKET)],
  diagnostics: [DIAGNOSTICS],
  consoleAdmin: [allow('admin', ['*']), allow('kms', ['*']), allow('s3', ['*'], EVERY_BUCKET)],
};

/** The policies that MinIO comes with. It lets them be redefined. */
export const MINIO_POLICIES: ReadonlyMap<string, JsonObject> = new Map(
  Object.entries(statements).map(([name, Statement]) => [name, { Statement }]),
);

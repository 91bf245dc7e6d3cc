import { allow, EVERY_BUCKET } from '../../s3-documents/policy.ts';
import type { JsonObject } from '../../schemas/values/json.ts';

const EVERY_KEY = 'arn:aws:kms:::*';
const DIAGNOSE = ['Profiling', 'ServerTrace', 'ConsoleLog', 'ServerInfo', 'TopLocksInfo', 'OBDInfo', 'Prometheus'];

const statements = {
  readwrite: [allow('s3', ['*'], EVERY_BUCKET)],
  readonly: [allow('s3', ['GetBucketLocation', 'GetObject', 'GetBucketQuota'], EVERY_BUCKET)],
  writeonly: [allow('s3', ['PutObject'], EVERY_BUCKET)],
  diagnostics: [allow('admin', [...DIAGNOSE, 'BandwidthMonitor'], EVERY_BUCKET)],
  consoleAdmin: [allow('admin', ['*']), allow('kms', ['*']), allow('s3', ['*'], EVERY_BUCKET)],
  KMSKeyAdministrator: [
    allow('kms', ['DescribeKey', 'ListKeys', 'EnableKey', 'DisableKey', 'RotateKey', 'DeleteKey'], EVERY_KEY),
  ],
  KMSKeyUser: [allow('kms', ['GenerateDataKey', 'Decrypt', 'DescribeKey'], EVERY_KEY)],
  KMSAuditor: [allow('kms', ['DescribeKey', 'ListKeys'], EVERY_KEY)],
};

/** The policies that RustFS comes with. */
export const RUSTFS_POLICIES: ReadonlyMap<string, JsonObject> = new Map(
  Object.entries(statements).map(([name, own]) => [name, { Statement: [...own, allow('sts', ['AssumeRole'])] }]),
);

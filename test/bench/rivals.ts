// The same buckets by `tenantry apply`, by mc in parallel, and by OpenTofu with the AWS provider.
import assert from 'node:assert/strict';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { toYaml } from '../../text/yaml.ts';
import { anonymousPolicy } from '../../s3-documents/anonymous.ts';
import { resource, secret } from '../support/manifests.ts';
import { mustRun, tempDir, tempFile, tenantry } from '../support/processes.ts';
import { startMinio } from '../support/programs/servers.ts';
import { condaInstall, PREFIX } from '../support/tools.ts';
import { duration, median, range, timed } from './measure.ts';

const BUCKETS = range(100).map((index) => `bucket-${index}`);
const AT_ONCE = 16;
const ROUNDS = 3;
const TOFU = join(PREFIX, 'opentofu');

function apply(minio) {
  const buckets = BUCKETS.map((name) => ({ name, anonymous: 'Download', versioning: true }));
  const tenant = resource('Tenant', 'bench', 'prod', {
    external: minio.external,
    credsSecret: { name: 'root' },
    buckets,
  });
  const file = tempFile('tenant.yaml', toYaml(secret('bench', 'root', minio.keys), tenant));
  return async () => assert.equal((await tenantry(['apply', file])).code, 0);
}

function parallelMc({ mc }) {
  return () =>
    pLimit(AT_ONCE).map(BUCKETS, async (name) => {
      await mc('mb', '--with-versioning', `s/${name}`);
      await mc('anonymous', 'set', 'download', `s/${name}`);
    });
}

async function openTofu({ endpoint, keys }) {
  const perBucket = (fields) => Object.fromEntries(BUCKETS.map((name) => [name, fields(name)]));
  const bucketOf = (name) => `\${aws_s3_bucket.${name}.id}`;
  const skipped = ['credentials_validation', 'requesting_account_id', 'metadata_api_check', 'region_validation'];
  const aws = {
    ...{ region: 'us-east-1', access_key: keys.accesskey, secret_key: keys.secretkey, s3_use_path_style: true },
    ...Object.fromEntries(skipped.map((check) => [`skip_${check}`, true])),
    endpoints: { s3: endpoint, s3control: endpoint, sts: endpoint, iam: endpoint },
  };
  const configuration = {
    terraform: { required_providers: { aws: { source: 'registry.terraform.io/hashicorp/aws' } } },
    provider: { aws },
    resource: {
      aws_s3_bucket: perBucket((bucket) => ({ bucket })),
      aws_s3_bucket_policy: perBucket((name) => ({
        bucket: bucketOf(name),
        policy: JSON.stringify(anonymousPolicy('Download', name)),
      })),
      aws_s3_bucket_versioning: perBucket((name) => ({
        // Of two settings that are written at once, MinIO can lose one.
        depends_on: [`aws_s3_bucket_policy.${name}`],
        bucket: bucketOf(name),
        versioning_configuration: { status: 'Enabled' },
      })),
    },
  };
  const cwd = tempDir();
  writeFileSync(join(cwd, 'main.tf.json'), JSON.stringify(configuration));
  const tofu = (...args) => mustRun(join(TOFU, 'bin/tofu'), args, { cwd, env: { AWS_EC2_METADATA_DISABLED: 'true' } });
  if (!existsSync(TOFU)) condaInstall(TOFU, ['opentofu', 'terraform-provider-aws']);
  await tofu('init', `-plugin-dir=${join(TOFU, 'plugins')}`);
  return () => tofu('apply', '-auto-approve', `-parallelism=${AT_ONCE}`);
}

async function onNewServer(prepare) {
  const minio = await startMinio();
  const ms = await timed(await prepare(minio));
  for (const name of BUCKETS) {
    assert.match(await minio.s3.read(`/${name}?versioning`), /Enabled/);
    assert.match(await minio.s3.read(`/${name}?policy`), /s3:GetObject/);
  }
  await minio.stop();
  return ms;
}

export async function* rivals() {
  const times = new Map([apply, parallelMc, openTofu].map((way) => [way, []]));
  for (let round = 0; round < ROUNDS; round++) for (const [way, all] of times) all.push(await onNewServer(way));
  const ours = median(times.get(apply));
  for (const [title, way, factor] of [
    ['`mc`, 16 at a time', parallelMc, 5],
    ['OpenTofu with the AWS provider', openTofu, 2],
  ]) {
    const theirs = median(times.get(way));
    yield {
      work: '`apply`: 100 buckets, each with a policy and versioning',
      measured: duration(ours),
      beside: `${title}: ${duration(theirs)}`,
      result: `${(theirs / ours).toFixed(1)}x as fast`,
      target: `${factor}x`,
      met: theirs >= factor * ours,
    };
  }
}

// Servers that are taken as plain S3. Each has `lacks`: the standard features that it does not keep.
import { newKeys } from '../manifests.ts';
import { freePort } from '../ports.ts';
import { Daemon, tempDir, tempFile } from '../processes.ts';
import { s3Client } from '../s3.ts';
import { startGarage } from './servers.ts';
import { tool } from '../tools.ts';

/** It also answers for `<bucket>.s3.test`. `identities` are users in its configuration, besides root. */
export async function startSeaweedfs({ writesIam = true, deletesFullBuckets = true, identities } = {}) {
  const [keys, folder] = [newKeys('root'), tempDir()];
  const ports = {};
  for (const part of ['master', 'volume', 'filer', 's3'])
    for (const flag of ['port', 'port.grpc']) ports[`${part}.${flag}`] = await freePort();
  const flags = {
    ...{ dir: folder, ip: '127.0.0.1', 'ip.bind': '127.0.0.1', 'master.telemetry': false, 'master.peers': 'none' },
    // Each bucket takes volumes of its own.
    ...{ 'volume.max': 5000, 'master.volumeSizeLimitMB': 64, 'volume.preStopSeconds': 0 },
    ...{ s3: true, 's3.port.iceberg': 0, 's3.iam.readOnly': !writesIam, 's3.domainName': 's3.test' },
    ...{ 's3.localSocket': `${folder}/s3.sock`, 'filer.localSocket': `${folder}/filer.sock`, ...ports },
  };
  flags['s3.allowDeleteBucketNotEmpty'] = deletesFullBuckets;
  if (identities) {
    const credentials = [{ accessKey: keys.accesskey, secretKey: keys.secretkey }];
    const root = { name: 'root', credentials, actions: ['Admin'] };
    flags['s3.config'] = tempFile('s3.json', JSON.stringify({ identities: [root, ...identities] }));
  }
  const endpoint = `http://127.0.0.1:${ports['s3.port']}`;
  const s3 = s3Client(endpoint, keys);
  const daemon = new Daemon(
    tool('weed'),
    ['-logtostderr', 'server', ...Object.entries(flags).map(([name, value]) => `-${name}=${value}`)],
    { AWS_ACCESS_KEY_ID: keys.accesskey, AWS_SECRET_ACCESS_KEY: keys.secretkey },
    () => s3.read('/'),
  );
  const external = { backend: 's3', endpoint, iamEndpoint: endpoint };
  return Object.assign(await daemon.start(), { external, endpoint, keys, s3, lacks: ['websites'] });
}

/** The same server, with no admin or IAM API. */
export const asPlainS3 = ({ endpoint, keys, s3 }, lacks) => ({
  external: { backend: 's3', endpoint },
  endpoint,
  keys,
  s3,
  lacks,
});

/** It has few settings, and no bucket tags. */
export async function startPlainGarage() {
  const { endpoint, call } = await startGarage();
  const key = await call('CreateKey', { name: 'root', allow: { createBucket: true } });
  const keys = { accesskey: key.accessKeyId, secretkey: key.secretAccessKey };
  const external = { backend: 's3', endpoint, region: 'garage' };
  const lacks = [
    'bucket policies',
    'anonymous access',
    'versioning',
    'object lock',
    'object tags',
    'default encryption',
    'bucket tags',
    'lifecycle rules for old versions',
    'lifecycle filters by tag',
  ];
  const whyNoPreflights = 'a bucket made through S3 has no global name, so Garage answers preflights without its rules';
  return { external, endpoint, keys, s3: s3Client(endpoint, keys, 'garage'), lacks, overwrites: true, whyNoPreflights };
}

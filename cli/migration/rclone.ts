import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { rootCertificates } from 'node:tls';
import type { Backend, Keys } from '../../backends/backend.ts';
import { UserError } from '../user-error.ts';

export interface Pace {
  bwlimit?: string;
  transfers: number;
}

const INSTALL = 'install it from https://rclone.org/install/, or with "conda install -c conda-forge rclone"';
/** The first with --metadata-set. */
const OLDEST = 59;

export function demandRclone(): void {
  const { stdout, error } = spawnSync('rclone', ['version'], { encoding: 'utf8' });
  if (error) throw new UserError(`rclone copies the objects, and is not on PATH: ${INSTALL}`);
  const [version, minor] = /v1\.(\d+)/.exec(stdout) ?? [];
  if (Number(minor) < OLDEST) throw new UserError(`rclone ${version} cannot copy metadata: ${INSTALL}`);
}

/** A remote, as variables: a command line can be read by every user of the machine. */
export function remoteVariables(
  name: string,
  { endpoint, region }: Backend,
  { accessKey, secretKey }: Keys,
): Record<string, string> {
  const settings = {
    ...{
      TYPE: 's3',
      PROVIDER: 'Minio',
      ENDPOINT: endpoint,
      REGION: region,
      ACCESS_KEY_ID: accessKey,
      SECRET_ACCESS_KEY: secretKey,
    },
    // Each copy is compared afterwards. A tier's name means nothing at the destination.
    ...{ NO_CHECK_BUCKET: 'true', NO_HEAD: 'true', STORAGE_CLASS: 'STANDARD', ACL: '' },
  };
  return Object.fromEntries(
    Object.entries(settings).map(([key, value]) => [`RCLONE_CONFIG_${name.toUpperCase()}_${key}`, value]),
  );
}

/** rclone has one list of CAs for both sides. Undefined if the system's will do. */
export function trustedBy(backends: Backend[]): string | undefined {
  const own = backends.flatMap(
    ({ ca }) => ca?.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [],
  );
  const needsPublic = backends.some(({ ca, endpoint }) => !ca && endpoint.startsWith('https:'));
  return own.length > 0 ? [...own, ...(needsPublic ? rootCertificates : [])].join('\n') : undefined;
}

export function copyFlags({ bwlimit, transfers }: Pace): string[] {
  const progress = ['--stats=10s', '--stats-one-line', '--stats-log-level=NOTICE'];
  return [
    '--config=',
    '--metadata',
    `--transfers=${transfers}`,
    `--checkers=${transfers}`,
    ...(bwlimit ? [`--bwlimit=${bwlimit}`] : []),
    ...progress,
  ];
}

/** Resolves to whether it copied all. It prints its own progress and errors. */
export async function runRclone(args: string[], variables: Record<string, string>): Promise<boolean> {
  // These would give it other flags or keys than ours.
  const inherited = Object.entries(process.env).filter(([name]) => !/^(RCLONE|AWS)_/.test(name));
  const child = spawn('rclone', args, {
    env: { ...Object.fromEntries(inherited), ...variables },
    stdio: ['ignore', 2, 2],
  });
  const stop = (): void => {
    child.once('exit', () => process.exit(1)).kill('SIGINT');
  };
  process.once('SIGTERM', stop).once('SIGINT', stop);
  const [code] = (await once(child, 'exit').finally(() => process.off('SIGTERM', stop).off('SIGINT', stop))) as [
    number | null,
  ];
  return code === 0;
}

import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { rootCertificates } from 'node:tls';
import type { Backend, Keys } from '../../../backends/backend.ts';
import { UserError } from '../../user-error.ts';
import { appendFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { parseJson } from '../../../schemas/json.ts';
import { printable } from '../../output/terminal.ts';
import type { Progress } from './progress.ts';
import type { Side } from './proof.ts';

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
  { endpoint, region, hostStyle }: Backend,
  { accessKey, secretKey }: Keys,
  side: Side,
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
    ...(hostStyle && { FORCE_PATH_STYLE: 'false' }),
    // Each copy is compared afterwards. A tier's name means nothing at the destination.
    ...{ NO_CHECK_BUCKET: 'true', NO_HEAD: 'true', STORAGE_CLASS: 'STANDARD', ACL: '' },
    // So that it takes no ETag for an MD5, which that of an encrypted object is not.
    ...(side === 'source' && { SERVER_SIDE_ENCRYPTION: 'aws:kms' }),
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
  return [
    '--config=',
    '--metadata',
    `--transfers=${transfers}`,
    `--checkers=${transfers}`,
    ...(bwlimit ? [`--bwlimit=${bwlimit}`] : []),
    '--stats-one-line',
    '--stats-log-level=NOTICE',
  ];
}

interface LogLine {
  time?: string;
  level?: string;
  object?: string;
  msg?: string;
  stats?: { transfers: number; bytes: number };
}

/** Its counts go to `progress`, and all else that it says to the file `log`. */
export async function runRclone(
  args: string[],
  variables: Record<string, string>,
  log: string,
  progress: Progress,
): Promise<void> {
  // These would give it other flags or keys than ours.
  const inherited = Object.entries(process.env).filter(([name]) => !/^(RCLONE|AWS)_/.test(name));
  // If this process is killed, rclone ends at its next line, which nobody reads.
  const child = spawn('rclone', [...args, '--use-json-log', '--stats=500ms'], {
    env: { ...Object.fromEntries(inherited), ...variables },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  let counted = { transfers: 0, bytes: 0 };
  createInterface({ input: child.stderr }).on('line', (text) => {
    const { time = '', level, object, msg = text, stats } = (parseJson(text) ?? {}) as LogLine;
    if (!stats) return appendFileSync(log, `${time} ${printable([level, object, msg].filter(Boolean).join(': '))}\n`);
    progress.add(stats.transfers - counted.transfers, stats.bytes - counted.bytes);
    counted = stats;
  });
  const stop = (): void => {
    child.once('exit', () => process.exit(1)).kill('SIGINT');
  };
  process.once('SIGTERM', stop).once('SIGINT', stop);
  await once(child, 'close').finally(() => process.off('SIGTERM', stop).off('SIGINT', stop));
}

import { importServer, type ImportOptions } from '../../offline/import.ts';
import { secretOf } from '../../schemas/resource.ts';
import type { Keys } from '../../backends/contract/backend.ts';
import { SERVER_KINDS } from '../../backends/connect.ts';
import { theirs } from '../../engine/store/survey.ts';
import { printable } from '../../text/terminal.ts';
import { toYaml } from '../../text/yaml.ts';
import { UserError } from '../../failures/user-error.ts';
import { isSomeoneElses, PRIVATE, writeWhole } from '../../text/files.ts';

const HEADING = '# Keys written by tenantry import, which writes this file again at each run.\n';

function keysFromEnvironment(usesToken: boolean): Keys {
  const read = (variable: string): string => {
    const value = process.env[variable]?.trim();
    if (!value) throw new UserError(`set ${variable} to the server's root ${usesToken ? 'token' : 'key'}`);
    return value;
  };
  return usesToken
    ? { accessKey: '', secretKey: read('GARAGE_ADMIN_TOKEN') }
    : { accessKey: read('AWS_ACCESS_KEY_ID'), secretKey: read('AWS_SECRET_ACCESS_KEY') };
}

export async function run(options: ImportOptions): Promise<void> {
  const { backend: kind, adminEndpoint, tenant: name, namespace, caFile, secretsOut } = options;
  if (secretsOut === '-' || (secretsOut !== undefined && isSomeoneElses(secretsOut, HEADING)))
    throw new UserError(`--secrets-out: ${secretsOut} is not a file from an earlier import: name a new one`);
  const { usesToken } = SERVER_KINDS[kind].capabilities;
  if (usesToken !== (adminEndpoint !== undefined))
    throw new UserError('pass --admin-endpoint if, and only if, the backend is garage');
  const { iamEndpoint, hostStyle } = options;
  if (kind !== 's3' && (iamEndpoint ?? hostStyle))
    throw new UserError('--iam-endpoint and --host-style are only for the backend s3: remove them');
  const { resources, survey } = await importServer(options, keysFromEnvironment(usesToken));

  const secrets = [
    `${name}-root: ${usesToken ? 'token' : 'accesskey and secretkey'} of root`,
    ...(caFile ? [`${name}-ca: ca.crt`] : []),
    ...(survey.secrets.size > 0 ? [`and the ${survey.secrets.size} in ${secretsOut}`] : []),
  ];
  if (secretsOut !== undefined) {
    const given = theirs(survey.secrets).map(([secret, values]) => secretOf(namespace, secret, values));
    writeWhole('--secrets-out', secretsOut, HEADING + toYaml(...given), PRIVATE);
  }
  const unmanaged = [...survey.unmanagedKeys].sort();
  const list = (entries: string[]): string[] => entries.map((entry) => `  ${printable(entry)}`);
  const notes = [
    'Secrets to supply:',
    ...list(secrets),
    ...(unmanaged.length > 0
      ? ['Secret keys that stay as they are, until you add a credsSecret:', ...list(unmanaged)]
      : []),
    'Left out, and left alone on the server:',
    ...list([...survey.leftOut.map(({ text }) => text).sort(), "the server's own settings"]),
  ];
  process.stdout.write(notes.map((line) => `# ${line}\n`).join('') + toYaml(...resources));
  if (!process.stdout.isTTY) console.error(notes.join('\n'));
}

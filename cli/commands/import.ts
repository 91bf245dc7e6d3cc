import { ITEM_KINDS, ITEMS } from '../../schemas/kinds/items.ts';
import { defined } from '../../schemas/values/json.ts';
import { API_VERSION, secretOf } from '../../schemas/resource.ts';
import { asResources } from '../../offline/manifests/as-resources.ts';
import type { Keys } from '../../backends/contract/backend.ts';
import { connect, SERVER_KINDS } from '../../backends/connect.ts';
import type { ServerAddress } from '../../backends/contract/server-kind.ts';
import { httpTransport } from '../../backends/http/transport.ts';
import { RECONCILERS } from '../../engine/kinds/reconcilers.ts';
import { Survey, theirs } from '../../engine/store/survey.ts';
import { readCaFile } from '../../offline/servers.ts';
import { printable } from '../../text/terminal.ts';
import { toYaml } from '../../text/yaml.ts';
import { UserError } from '../../failures/user-error.ts';
import { isSomeoneElses, PRIVATE, writeWhole } from '../../text/files.ts';
import { standingRisks } from '../../offline/manifests/standing-risks.ts';

type Options = ServerAddress & {
  tenant: string;
  namespace?: string;
  caFile?: string;
  secretsOut?: string;
  parallelism: number;
  requestTimeout: number;
};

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

export async function run(options: Options): Promise<void> {
  const { backend: kind, endpoint, adminEndpoint, region, tenant: name, namespace, caFile, secretsOut } = options;
  if (secretsOut === '-' || (secretsOut !== undefined && isSomeoneElses(secretsOut, HEADING)))
    throw new UserError(`--secrets-out: ${secretsOut} is not a file from an earlier import: name a new one`);
  const { usesToken } = SERVER_KINDS[kind].capabilities;
  if (usesToken !== (adminEndpoint !== undefined))
    throw new UserError('pass --admin-endpoint if, and only if, the backend is garage');
  const { iamEndpoint, hostStyle } = options;
  if (kind !== 's3' && (iamEndpoint ?? hostStyle))
    throw new UserError('--iam-endpoint and --host-style are only for the backend s3: remove them');
  const keys = keysFromEnvironment(usesToken);
  const backend = connect(options, {
    transport: httpTransport(options.requestTimeout, readCaFile(caFile)),
    rootKeys: () => Promise.resolve(keys),
  });
  await backend.check();

  const survey = new Survey(backend, name, options.parallelism, { takesSecrets: secretsOut !== undefined, pins: true });
  const found = await Promise.all(ITEM_KINDS.map((itemKind) => RECONCILERS[itemKind].survey(survey)));
  const lists = Object.fromEntries(
    ITEM_KINDS.flatMap((itemKind, index) => (found[index]?.length ? [[ITEMS[itemKind].list, found[index]]] : [])),
  );
  const external = defined({
    backend: kind,
    endpoint,
    adminEndpoint,
    iamEndpoint,
    hostStyle,
    region,
    caSecret: caFile ? { name: `${name}-ca` } : undefined,
  });
  const risks = standingRisks(lists, backend.capabilities);
  const spec = {
    external,
    credsSecret: { name: `${name}-root` },
    ...(risks.length > 0 && { acceptRisks: risks }),
    ...lists,
  };
  const tenant = { apiVersion: API_VERSION, kind: 'Tenant', metadata: defined({ name, namespace }), spec };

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
  process.stdout.write(notes.map((line) => `# ${line}\n`).join('') + toYaml(...asResources(tenant)));
  if (!process.stdout.isTTY) console.error(notes.join('\n'));
}

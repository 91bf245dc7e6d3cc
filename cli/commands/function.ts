import { promisify } from 'node:util';
import { ServerCredentials } from '@grpc/grpc-js';
import type { ComposeOptions } from '../../functions/compose/observed.ts';
import { functionServer, mutualTls } from '../../functions/crossplane/server.ts';
import { whereThrown } from '../../schemas/values/where-thrown.ts';
import { aborted, jsonLogger, listen, shutdownSignal, type ListenerOptions } from '../serving/process.ts';
import { UserError } from '../../failures/user-error.ts';

type Options = ListenerOptions & ComposeOptions & { insecure?: boolean };

function credentialsFor({ insecure, tlsServerCertsDir }: Options): ServerCredentials {
  if (insecure) return ServerCredentials.createInsecure();
  if (!tlsServerCertsDir) throw new UserError('set TLS_SERVER_CERTS_DIR, or pass --insecure for development');
  try {
    return mutualTls(tlsServerCertsDir);
  } catch (error) {
    throw new UserError(`TLS_SERVER_CERTS_DIR must hold tls.crt, tls.key and ca.crt: ${(error as Error).message}`);
  }
}

export async function run(options: Options): Promise<void> {
  const { openshift, clusterDomain, port } = options;
  const credentials = credentialsFor(options);
  const [log, signal] = [jsonLogger(options.logLevel), shutdownSignal()];
  const server = functionServer({ openshift, clusterDomain }, (error) =>
    log.error(whereThrown(error), 'function failed'),
  );
  const bind = promisify(server.bindAsync.bind(server));
  await listen(options, log, (host) => bind(host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`, credentials));
  await aborted(signal);
  await promisify(server.tryShutdown.bind(server))();
}

import { asFailure, permanent } from '../failures/failure.ts';
import type { ServerKind } from './contract/server-kind.ts';
import type { ApiClient } from './http/api-client.ts';

/** What a server says when an admin path reaches it as a bucket and a key, or in a form that it does not know. */
const FOREIGN_ADMIN_CALL =
  /^(NoSuchBucket|InvalidBucketName|InvalidRequest|InvalidArgument|NotImplemented|XMinioAdminVersionMismatch)$|scope: \S+\/s3\/aws4_request/;

/** Wraps a backend's check, so that it fails as WrongBackend if another kind of server answers. */
export function checkingKind(
  { capabilities: { title, isGeneric }, lookalike }: ServerKind,
  client: ApiClient,
  where: string,
  check: () => Promise<void>,
): () => Promise<void> {
  let isIdentified = false;
  return async () => {
    if (lookalike && !isIdentified && (await lookalike.answers(client)))
      throw permanent(
        'WrongBackend',
        `the server is ${lookalike.title}, not ${title}: set backend to ${lookalike.title.toLowerCase()}`,
      );
    try {
      await check();
      isIdentified = true;
    } catch (error) {
      const { message, details, reason } = asFailure(error);
      const isForeign = [details.code ?? '', message].some((text) => FOREIGN_ADMIN_CALL.test(text));
      if (isGeneric || reason === 'ClockSkew' || !isForeign) throw error;
      throw permanent(
        'WrongBackend',
        `${where} does not answer as ${title}'s admin API: check backend and the endpoint (${message})`,
      );
    }
  };
}

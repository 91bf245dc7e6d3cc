import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { asFailure, permanent, type Failure } from '../../../failures/failure.ts';
import { element, textOf } from '../../../s3-documents/xml.ts';
import { asList, type JsonObject } from '../../../schemas/values/json.ts';
import type { Keys } from '../../contract/backend.ts';
import type { ApiClient } from '../../http/api-client.ts';
import { isLacking } from '../errors.ts';

type Parameters = Record<string, string>;

/** AWS allows an account only a few IAM calls a second, whoever makes them. */
const AT_ONCE = 4;
const THROTTLED_PAUSES_MS = [250, 1000, 2000, 4000];
const MOST_PAGES = 1000;

/** Every IAM API that makes users has the three calls below, so a server that lacks one is the wrong server. */
function explained(action: string, failure: Failure): Failure {
  const isForeign = isLacking(failure) || ['UnexpectedReply', 'Rejected'].includes(failure.reason);
  if (!isForeign || !['GetUser', 'ListUsers', 'ListAccessKeys'].includes(action)) return failure;
  const message = `iamEndpoint does not answer as an IAM API that has users: correct it, or remove it (${failure.message})`;
  return permanent('WrongBackend', message).with({ ofStore: 'inputs' });
}

/** Calls of the IAM API. Each resolves to undefined if what it reads or removes is not there. */
export class IamClient {
  readonly #client: ApiClient;
  readonly #limit = pLimit(AT_ONCE);

  constructor(client: ApiClient) {
    this.#client = client;
  }

  /** Resolves to the reply's result. */
  call(Action: string, parameters: Parameters = {}, as?: Keys): Promise<JsonObject | undefined> {
    const call = {
      operation: `iam ${Action}`,
      method: 'POST' as const,
      path: [],
      headers: { 'Content-Type': 'application/x-www-form-urlencoded; charset=utf-8' },
      body: new URLSearchParams({ Action, Version: '2010-05-08', ...parameters }).toString(),
      service: 'iam' as const,
      isRead: /^(Get|List)/.test(Action),
      isList: Action.startsWith('List'),
      absent: /^(Get|List|Delete|Detach|Remove)/.test(Action) ? ['NoSuchEntity'] : [],
      as,
    };
    return this.#limit(async () => {
      for (let tries = 0; ; tries++) {
        try {
          // Some servers answer a write with no body.
          if (!call.isRead && !Action.startsWith('Create')) return (await this.#client.send(call)) && {};
          const reply = await this.#client.xml(call, `${Action}Response`);
          return reply && element(reply, `${Action}Result`);
        } catch (error) {
          const pauseMs = THROTTLED_PAUSES_MS[tries];
          if (!pauseMs || !asFailure(error).details.code?.startsWith('Throttling'))
            throw explained(Action, asFailure(error));
          await sleep(pauseMs * (0.5 + Math.random()));
        }
      }
    });
  }

  /** The members of `field`, from every page. */
  async list<T = JsonObject>(action: string, field: string, parameters: Parameters = {}): Promise<T[] | undefined> {
    const members: T[] = [];
    for (let pages = 0, from: Parameters = {}; pages < MOST_PAGES; pages++) {
      const page = await this.call(action, { ...parameters, ...from });
      if (!page) return undefined;
      for (const member of asList(element(page, field).member)) members.push(member as T);
      if (page.IsTruncated !== 'true') return members;
      from = { Marker: textOf(page, 'Marker') };
    }
    throw permanent('LimitExceeded', `iam ${action}: the list is longer than the limit of ${MOST_PAGES} pages`);
  }
}

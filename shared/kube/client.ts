import type { ListMeta } from 'kubernetes-types/meta/v1.js';
import { InputError, messageOf } from '../basics/errors.js';
import { type Clock, SECOND } from '../basics/time.js';
import {
  describeRequest,
  hasStatus,
  isUnavailable,
  KubeError,
  NoAnswerError,
  unlessStatus,
  wasTurnedAway,
} from './errors.js';
import type { KubeReply, KubeRequest, Transport } from './transport.js';

const ATTEMPTS = 3;
const SLOW_FAILURE = 5 * SECOND;
/** Larger pages raise the peak memory of a sweep, and smaller ones its time. */
const PAGE_SIZE = 250;

export interface Selectors {
  labelSelector?: string;
  fieldSelector?: string;
}

export interface ListOptions extends Selectors {
  /** The API server may answer from its cache, which spares it a scan of etcd but can be behind. */
  mayBeStale?: boolean;
}

/** Any revision will do. `resourceVersion=0` says the same, but makes the API server ignore the page size. */
const ANY_REVISION = { resourceVersion: '1', resourceVersionMatch: 'NotOlderThan' };

export interface WatchStart extends Selectors {
  /** Of the list that the watch continues. */
  resourceVersion: string;
}

export interface WatchEvent {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'ERROR';
  object: unknown;
}

export interface Listing<Item> {
  items: Item[];
  resourceVersion: string;
}

const withQuery = (path: string, query: Record<string, string | undefined>): string =>
  `${path}?${new URLSearchParams(Object.entries(query).filter((entry): entry is [string, string] => Boolean(entry[1])))}`;

/** Retries and paging. Every write we make carries a precondition or a name, so sending it twice is safe. */
export class KubeClient {
  constructor(
    private readonly transport: Transport,
    private readonly clock: Clock,
  ) {}

  async request<Result>(request: KubeRequest): Promise<Result> {
    let isInDoubt = false;
    for (let attempt = 1; ; attempt++) {
      const sentAt = this.clock.now();
      const outcome = await this.attempt(request);
      if (!(outcome instanceof Error)) return outcome.body as Result;
      if (outcome instanceof KubeError) outcome.followsDoubt = isInDoubt;
      isInDoubt = !wasTurnedAway(outcome);
      // A write that failed slowly may sit behind a hung webhook, and the checks that allowed it have grown old.
      const isStale = request.method !== 'GET' && this.clock.now() - sentAt >= SLOW_FAILURE;
      if (attempt === ATTEMPTS || isStale || !isUnavailable(outcome)) throw outcome;
      const asked = outcome instanceof KubeError ? outcome.retryAfter : 0;
      await this.clock.sleep(Math.min(asked || 50 * 4 ** (attempt - 1), 3 * SECOND));
    }
  }

  get<Result>(path: string): Promise<Result | undefined> {
    return unlessStatus(this.request<Result>({ method: 'GET', path }), 404);
  }

  create<Result>(path: string, body: object): Promise<Result> {
    return this.request({ method: 'POST', path, body });
  }

  patch<Result>(path: string, body: object): Promise<Result> {
    return this.request({ method: 'PATCH', path, body, contentType: 'application/merge-patch+json' });
  }

  async remove(path: string): Promise<void> {
    await unlessStatus(this.request({ method: 'DELETE', path }), 404);
  }

  /** The whole list or an error. `project` keeps what is needed of each item, so that pages can be freed. */
  async list<Raw, Item>(path: string, options: ListOptions, project: (raw: Raw) => Item): Promise<Listing<Item>> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.listPages(path, options, project);
      } catch (error) {
        // 410: etcd compacted the revision that the paging started from.
        if (attempt === ATTEMPTS || !hasStatus(error, 410)) throw error;
      }
    }
  }

  /** One page of a list. `token` is the last page's `metadata.continue`; one that is too old is answered with 410. */
  async page<Raw>(
    path: string,
    { mayBeStale, ...selectors }: ListOptions,
    token?: string,
  ): Promise<{ items: Raw[]; metadata?: ListMeta }> {
    // A token carries its own revision, and the API server refuses a second one.
    const query = {
      ...selectors,
      ...(mayBeStale && !token && ANY_REVISION),
      limit: String(PAGE_SIZE),
      continue: token,
    };
    const { items, metadata } = await this.request<{ items?: Raw[] | null; metadata?: ListMeta }>({
      method: 'GET',
      path: withQuery(path, query),
    });
    if (items === undefined) throw new Error(`Kubernetes GET ${path} answered with something that is not a list`);
    return { items: items ?? [], metadata };
  }

  watch(path: string, start: WatchStart, stop: AbortSignal): AsyncIterable<WatchEvent> {
    return this.transport.stream(withQuery(path, { watch: 'true', ...start }), stop) as AsyncIterable<WatchEvent>;
  }

  private async attempt(request: KubeRequest): Promise<KubeReply | KubeError | NoAnswerError> {
    try {
      const reply = await this.transport.send(request);
      return reply.status < 300 ? reply : new KubeError(request, reply);
    } catch (error) {
      if (error instanceof InputError) throw error;
      return new NoAnswerError(`${describeRequest(request)} failed: ${messageOf(error)}`, { cause: error });
    }
  }

  private async listPages<Raw, Item>(
    path: string,
    options: ListOptions,
    project: (raw: Raw) => Item,
  ): Promise<Listing<Item>> {
    const items: Item[] = [];
    // A separate function, so that each page can be freed before the next one is parsed.
    const addPage = async (token: string | undefined): Promise<ListMeta | undefined> => {
      const page = await this.page<Raw>(path, options, token);
      for (const raw of page.items) items.push(project(raw));
      return page.metadata;
    };
    let metadata = await addPage(undefined);
    while (metadata?.continue) metadata = await addPage(metadata.continue);
    return { items, resourceVersion: metadata?.resourceVersion ?? '' };
  }
}

import type { CloudFormationCustomResourceEvent } from 'aws-lambda';
import { SECOND } from '../basics/time.js';

const ATTEMPTS = 3;

async function put(url: string, body: object, attempt = 1): Promise<void> {
  try {
    // As bytes, because the URL is signed for a request with no content type.
    const reply = await fetch(url, {
      method: 'PUT',
      body: Buffer.from(JSON.stringify(body)),
      signal: AbortSignal.timeout(4 * SECOND),
    });
    if (!reply.ok) throw new Error(`CloudFormation answered ${reply.status}`);
  } catch (error) {
    if (attempt === ATTEMPTS) throw error;
    await put(url, body, attempt + 1);
  }
}

/** An answer with a `Reason` is a failure. */
export function answerCloudFormation(
  { StackId, RequestId, LogicalResourceId, ResponseURL }: CloudFormationCustomResourceEvent,
  answer: { PhysicalResourceId: string; Reason?: string; Data?: object },
): Promise<void> {
  return put(ResponseURL, {
    Status: answer.Reason ? 'FAILED' : 'SUCCESS',
    ...answer,
    StackId,
    RequestId,
    LogicalResourceId,
  });
}

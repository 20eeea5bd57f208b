import { addressTables } from '../../hub/access/addresses.ts';
import { callIndexTables } from '../../hub/access/call-index.ts';
import { hookTables } from '../../hub/access/hooks.ts';
import { journalTables } from '../../hub/access/journal.ts';
import { nameTables } from '../../hub/access/names.ts';
import { grantTables } from '../../hub/approvals/grants.ts';
import { questionTables } from '../../hub/approvals/questions.ts';
import { tokenTables } from '../../hub/access/tokens.ts';

import { loginTables } from '../../hub/dashboard/logins.ts';
import { groupTables } from '../../hub/directory/groups.ts';
import { memberTables } from '../../hub/directory/members.ts';
import { pairingTables } from '../../hub/directory/pairing.ts';
import { peopleTables } from '../../hub/directory/people.ts';
import { eventTables } from '../../hub/gateway/third-party/events.ts';
import { listingTables } from '../../hub/gateway/third-party/listings.ts';
import { pinTables } from '../../hub/gateway/third-party/pins.ts';
import { usageTables } from '../../hub/models/usage.ts';
import { inboxTables } from '../../hub/inbound/inbox.ts';
import { outboxTables } from '../../hub/outbound/outbox.ts';
import { noticeTables } from '../../hub/outbound/messenger.ts';
import { markTables } from '../../hub/sandboxes/marks.ts';
import { sessionTables } from '../../hub/sessions/sessions.ts';
import { recallTables } from '../../hub/turns/recalls.ts';
import { scheduleTables } from '../../hub/schedules/schedules.ts';
import { generationTables } from '../../hub/queue/generations.ts';
import { taskTables } from '../../hub/queue/tasks.ts';
import { transcriptTables } from '../../hub/queue/transcript.ts';
import type { Migration } from '../../hub/store/open.ts';
import { importTables } from '../import/ledger.ts';

/** Every module's tables, whether or not this hub uses the module. */
export const MIGRATIONS: readonly Migration[] = [
  ...groupTables,
  ...peopleTables,
  ...memberTables,
  ...pairingTables,
  ...inboxTables,
  ...transcriptTables,
  ...taskTables,
  ...recallTables,
  ...outboxTables,
  ...noticeTables,
  ...scheduleTables,
  ...tokenTables,
  ...loginTables,
  ...journalTables,
  ...callIndexTables,
  ...questionTables,
  ...usageTables,
  ...markTables,
  ...pinTables,
  ...listingTables,
  ...eventTables,
  ...sessionTables,
  ...hookTables,
  ...nameTables,
  ...grantTables,
  ...addressTables,
  ...generationTables,
  ...importTables,
];

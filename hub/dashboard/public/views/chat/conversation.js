/** @import { ChatEntry } from '../../../chat.ts' */
import { dataOf } from '../../api.js';

/** The part of the conversation that the page has read: one unbroken stretch that ends with the newest message. */
export class Conversation {
  /** @type {ChatEntry[]} */
  #entries = [];
  /** @type {number | undefined} */
  #next;

  async readNewest() {
    const { entries, next, unread } = await dataOf('admin_chat');
    const keys = new Set(entries.map(({ key }) => key));
    const overlap = this.#entries.findIndex(({ key }) => keys.has(key));
    const earlier = overlap < 0 ? [] : this.#entries.slice(0, overlap);
    if (earlier.length === 0) this.#next = next;
    this.#entries = [...earlier, ...entries];
    if (earlier.some(({ question }) => question?.state === 'open')) await this.#readQuestions();
    // What is seen here is no news to a terminal. A tab that nobody sees leaves it for one.
    if (unread > 0 && !document.hidden) await dataOf('admin_listen', { wait: false });
    return { entries: this.#entries, older: this.#next !== undefined };
  }

  async readOlder() {
    const before = this.#next;
    const { entries, next } = await dataOf('admin_chat', { before });
    if (before !== this.#next) return;
    this.#entries = [...entries, ...this.#entries];
    this.#next = next;
  }

  async #readQuestions() {
    const { closed } = await dataOf('admin_approvals', { closed: 100 });
    this.#entries = this.#entries.map((entry) => {
      return { ...entry, question: closed.find(({ id }) => id === entry.question?.id) ?? entry.question };
    });
  }
}

// What is done with calendar data, all of it in the worker.
import { answerEvent, createEvent, deleteEvent, updateEvent } from './ics/edit.ts';
import { feedText, readEvents, type Found, type Search } from './ics/read.ts';
import { parseMultistatus } from './multistatus.ts';

/** A feed's file, or a CalDAV server's answer to a query. */
export interface Download {
  kind: 'feed' | 'report';
  body: Uint8Array;
}

function read(downloads: Download[], search: Search): Found[] {
  return downloads.map(({ kind, body }) => {
    if (kind === 'feed') return readEvents([{ text: feedText(body) }], search);
    const files = parseMultistatus(body).map(({ href, 'calendar-data': text }) => ({
      object: href.slice(href.lastIndexOf('/') + 1),
      text: text ?? '',
    }));
    const { events, doubts } = readEvents(files, search);
    const withheld = files.filter(({ object, text }) => object && !text);
    return { events, doubts: [...doubts, ...withheld.map(() => ({ title: '', why: 'was not sent by the server' }))] };
  });
}

export const JOBS = { read, createEvent, updateEvent, deleteEvent, answerEvent };

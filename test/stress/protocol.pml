/*
 * The hit, invalidate and reclaim protocol, for one page and one region that is recycled. One
 * thread gets, and it or another puts. Their unfenced stores go through store buffers. Each
 * -DWITHOUT_* removes one step.
 */
#define INVALID 0
#define PENDING 1
#define LIVE 2

#define FAST_REF 0      /* the getter's */
#define COUNT 1         /* the getter's */
#define PUTTERS 2       /* the other thread's count */

byte version;           /* of the page */
bool in_flight;

byte region;            /* its state */
bool getter_is_user, putter_is_user;
bool pending, indexed;
bool registered;
byte key;               /* the version that was pinned */
byte shared_count;
byte seen[3];           /* the counts, as other threads see them */
byte own[3];            /* and as their owners do */
chan buffer = [2] of { byte, byte };    /* the getter's stores, in order */
byte held, mailbox;     /* references that are out, and those that the other thread is to put */

inline store(place, value) {
	atomic { nfull(buffer) -> own[place] = value; buffer ! place, own[place] }
}

inline drain() {
	atomic {
		do
		:: buffer ? _, _
		:: empty(buffer) -> break
		od;
		seen[FAST_REF] = own[FAST_REF];
		seen[COUNT] = own[COUNT]
	}
}

inline uncount() {
	if
	:: own[FAST_REF] -> store(FAST_REF, 0)
	:: else -> store(COUNT, (own[COUNT] + 255) % 256)
	fi
}

inline mark() {
	region = INVALID
}

inline mark_if(found) {
	if
	:: found -> mark()
	:: else
	fi
}

active proctype releaser() {
	byte round;

	for (round : 1 .. 2) {
		in_flight = true;
#if defined(WITHOUT_PENDING_SCAN)
		mark_if(indexed);
#elif defined(WITHOUT_PENDING_FIRST)
		mark_if(indexed);
		mark_if(pending);
#else
		mark_if(pending);
		mark_if(indexed);
#endif
		version++;
		in_flight = false
	}
}

active proctype store_buffers() {
	byte place, value;

end:	do
	:: atomic { buffer ? place, value -> seen[place] = value; place = 0; value = 0 }
	:: atomic { seen[PUTTERS] != own[PUTTERS] -> seen[PUTTERS] = own[PUTTERS] }
	od
}

active proctype getter() {
	byte round, before;
	bool hit;

	for (round : 1 .. 2) {
		before = version;
		if
		:: !own[FAST_REF] -> store(FAST_REF, 1)
		:: else -> store(COUNT, (own[COUNT] + 1) % 256)
		fi;
#ifdef WITHOUT_READING_THE_STATE
		hit = getter_is_user;
#else
		hit = getter_is_user && region == LIVE;
#endif
		if
		:: !hit ->
			/* A compare-and-swap, which drains the buffer. */
			drain();
			atomic {
				hit = region == LIVE;
#ifndef WITHOUT_JOINING
				getter_is_user = getter_is_user || hit
#endif
			}
		:: else
		fi;
		if
		:: hit ->
			atomic { held++; assert(registered && key >= before); before = 0; hit = false }
			if
			:: own[FAST_REF] -> store(COUNT, (own[COUNT] + 1) % 256); store(FAST_REF, 0)
			:: true
			fi;
			if
			:: atomic { assert(registered); held-- }; uncount()
			:: mailbox++
			fi
		:: else -> uncount()
		fi
	}
}

active proctype putter() {
end:	do
	:: atomic { mailbox -> mailbox--; assert(registered); held-- }
		atomic { putter_is_user = putter_is_user || region == LIVE }
		if
#ifndef WITHOUT_SHARED_COUNT
		:: !putter_is_user -> shared_count = (shared_count + 255) % 256
		:: else -> own[PUTTERS] = (own[PUTTERS] + 255) % 256
#else
		:: own[PUTTERS] = (own[PUTTERS] + 255) % 256
#endif
		fi
	od
}

inline add(counts, place) {
	atomic {
		sum = (sum + (counts -> seen[place] : 0)) % 256;
		any = any || (counts && seen[place])
	}
}

/* Whoever has the cache's lock: it misses, and then evicts or collects. */
active proctype owner() {
	byte round, sum;
	bool any;

	for (round : 1 .. 2) {
		region = PENDING;
		pending = true;
#ifndef WITHOUT_FLIGHT_CHECK
		if
		:: in_flight -> region = INVALID
		:: else
		fi;
#endif
		atomic { key = version; registered = true }
		indexed = true;
		atomic { region = (region == PENDING -> LIVE : region) }
		pending = false;

#ifdef WITHOUT_INVALIDATING_FIRST
		indexed = false;
		mark();
#else
		mark();
		indexed = false;
#endif
#ifndef WITHOUT_BARRIER
		if
		:: getter_is_user -> drain()
		:: else
		fi;
#endif
		do
		:: atomic { sum = shared_count; any = shared_count != 0 }
#ifdef WITHOUT_FAST_REF_FIRST
			add(getter_is_user, COUNT);
			add(getter_is_user, FAST_REF);
#else
			add(getter_is_user, FAST_REF);
			add(getter_is_user, COUNT);
#endif
			add(putter_is_user, PUTTERS);
			if
			:: sum == 0 -> break
			/* With every thread done, the sum must have come to zero: nothing leaks. */
			:: timeout -> assert(sum == 0)
			:: atomic { sum != 0 && (shared_count + (getter_is_user -> seen[FAST_REF] + seen[COUNT] : 0) +
				(putter_is_user -> seen[PUTTERS] : 0)) % 256 != sum -> sum = 0 }
			fi
		od;
		atomic { assert(!held); registered = false }
#ifndef WITHOUT_KEEPING_USERS
		if
		:: any
		:: else -> atomic { getter_is_user = false; putter_is_user = false }
		fi
#else
		atomic { getter_is_user = false; putter_is_user = false }
#endif
	}
}

/*
 * The hit, invalidate and reclaim protocol, for one page and one region that is recycled.
 * The hitter's count goes through a store buffer. Each -DWITHOUT_* removes one step.
 */
#define SHUT 0
#define PENDING 1
#define LIVE 2

byte version;           /* of the page */
bool in_flight;

byte gate;
bool joined, user;      /* the hitter's bit in the gate, and in users */
bool pending, indexed;
bool registered;
byte key;               /* the version that was pinned */
byte shared_count;
byte count;             /* the hitter's, as others see it */
byte buffered;          /* and as the hitter sees it */
bool held;

inline mark() {
	atomic {
		gate = SHUT;
		joined = false
	}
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

active proctype store_buffer() {
end:	do
	:: atomic { count != buffered -> count = buffered }
	od
}

active proctype hitter() {
	byte round, before;
	bool own;       /* whether its own count holds the reference */

	for (round : 1 .. 3) {
		before = version;
		if
		:: joined ->
			own = true;
			buffered++;
#ifdef WITHOUT_GATE_RECHECK
			held = true;
#else
			held = joined;
#endif
			if
			:: !held -> buffered--
			:: else
			fi
		:: else ->
			/* Locked instructions, which drain the buffer. */
			atomic { count = buffered; shared_count++ }
			if
			:: gate == LIVE ->
				held = true;
				user = true;
				atomic { joined = gate == LIVE; own = joined }
				if
				:: own ->
					atomic { buffered++; count = buffered }
					shared_count--
				:: else
				fi
			:: else -> shared_count--
			fi
		fi;
		if
		:: held ->
			assert(registered && key >= before);
			held = false;
			if
			:: own -> buffered--
			:: else -> shared_count--
			fi
		:: else
		fi
	}
}

/* The holder of the cache's lock: it misses, and then evicts or collects. */
active proctype owner() {
	byte round, sum;

	for (round : 1 .. 2) {
		gate = PENDING;
		pending = true;
#ifndef WITHOUT_FLIGHT_CHECK
		if
		:: in_flight -> gate = SHUT
		:: else
		fi;
#endif
		key = version;
		registered = true;
		indexed = true;
		atomic {
			if
			:: gate == PENDING -> gate = LIVE
			:: else
			fi
		}
		pending = false;

#ifdef WITHOUT_SHUTTING_FIRST
		indexed = false;
		mark();
#else
		mark();
		indexed = false;
#endif
#ifndef WITHOUT_BARRIER
		if
		:: user -> count = buffered
		:: else
		fi;
#endif
		do
		::
#ifdef WITHOUT_SHARED_FIRST
			sum = (user -> count : 0);
			sum = sum + shared_count;
#else
			sum = shared_count;
			sum = sum + (user -> count : 0);
#endif
			if
			:: sum == 0 -> break
			:: else
			fi
		od;
		assert(!held);
		registered = false;
		user = false
	}
}

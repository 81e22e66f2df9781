// A stack and a place to resume: what one CUDA thread needs in order to wait for the others.
//
// ucontext only sets a fiber up. Switches use _setjmp and _longjmp, which make no system call.
#pragma once

#include <setjmp.h>
#include <ucontext.h>

#include <cstddef>

namespace emulator {

class Context {
public:
    // Saves the running code in this context, and continues `next`.
    void switch_to(Context& next) {
        if (_setjmp(registers_) == 0) _longjmp(next.registers_, 1);
    }

protected:
    jmp_buf registers_;
};

class Fiber : public Context {
public:
    // Makes the next switch to this fiber call `body`, whatever the fiber was doing before.
    // `body` is the same at every call, and must switch away instead of returning.
    void restart(void (*body)()) {
        if (body_ == nullptr) create(body);
        registers_[0] = start_[0];
    }

    bool stack_holds(const void* address) const {
        return address >= stack_ && address < stack_ + kStackBytes;
    }

private:
    static constexpr std::size_t kStackBytes = 64 * 1024;

    void create(void (*body)()) {
        body_ = body;
        ucontext_t context;
        getcontext(&context);
        context.uc_stack.ss_sp = stack_;
        context.uc_stack.ss_size = kStackBytes;
        context.uc_link = nullptr;
        makecontext(&context, mark_start, 0);
        newborn_ = this;
        if (_setjmp(creator_) == 0) setcontext(&context);
    }

    // The bottom frame of the stack. It never returns, so `start_` stays valid.
    static void mark_start() {
        Fiber* volatile self = newborn_;
        if (_setjmp(self->start_) == 0) _longjmp(creator_, 1);
        self->body_();
        __builtin_trap();
    }

    static inline Fiber* newborn_;
    static inline jmp_buf creator_;

    void (*body_)();
    jmp_buf start_;
    alignas(16) char stack_[kStackBytes];
};

}  // namespace emulator

// An intrusive list, for paths that must neither allocate nor fail.
#pragma once

namespace keel::base {

template <typename T>
class List;

// The public base of anything that goes in a List<T>. It can be in one list at a time.
template <typename T>
class Link {
 public:
  T* next() const { return next_; }
  T* previous() const { return previous_; }
  bool listed() const { return listed_; }

 private:
  friend class List<T>;
  T* next_ = nullptr;
  T* previous_ = nullptr;
  bool listed_ = false;
};

template <typename T>
class List {
 public:
  bool empty() const { return !first_; }
  T* first() const { return first_; }
  T* last() const { return last_; }

  void push_front(T& item) { insert_after(nullptr, item); }
  void push_back(T& item) { insert_after(last_, item); }

  void insert_after(T* previous, T& item) {
    T*& forward = previous ? link(*previous).next_ : first_;
    link(item).previous_ = previous;
    link(item).next_ = forward;
    link(item).listed_ = true;
    (forward ? link(*forward).previous_ : last_) = &item;
    forward = &item;
  }

  void remove(T& item) {
    Link<T>& self = link(item);
    (self.previous_ ? link(*self.previous_).next_ : first_) = self.next_;
    (self.next_ ? link(*self.next_).previous_ : last_) = self.previous_;
    self = {};
  }

  // Null when empty.
  T* pop_front() {
    T* item = first_;
    if (item) remove(*item);
    return item;
  }

 private:
  static Link<T>& link(T& item) { return item; }

  T* first_ = nullptr;
  T* last_ = nullptr;
};

}  // namespace keel::base
